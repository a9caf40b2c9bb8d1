package archive

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"paddock.dev/paddock/internal/draft"
)

// cursor keeps one directory under root open, so that its entries need no walk from the top.
type cursor struct {
	root, dir *os.Root
	name      string
}

func (c *cursor) enter(name string) (_ *os.Root, err error) {
	if c.dir == nil || name != c.name {
		c.leave()
		c.name = name
		c.dir, err = c.root.OpenRoot(name)
	}
	return c.dir, err
}

func (c *cursor) leave() {
	if c.dir != nil {
		_ = c.dir.Close()
	}
}

// extractor holds what all the entries of an archive can share.
type extractor struct {
	archive *tar.Reader
	// temp is the name that each entry has until it is complete.
	temp   string
	buffer []byte
}

func newExtractor(archive *tar.Reader) extractor {
	return extractor{archive, ".paddock-" + rand.Text(), make([]byte, bufferSize)}
}

// extract makes one entry of dir.
func (x extractor) extract(dir *os.Root, name string, header *tar.Header) error {
	if header.Typeflag == tar.TypeDir {
		err := dir.Mkdir(name, 0o700)
		if errors.Is(err, fs.ErrExist) {
			if info, statErr := dir.Lstat(name); statErr == nil && info.IsDir() {
				return nil
			}
		}
		return err
	}
	// Renaming replaces a link instead of writing through it, and spares the old file if the stream breaks.
	switch header.Typeflag {
	case tar.TypeReg:
		return x.writeFile(dir, name, header)
	case tar.TypeSymlink:
		return x.writeLink(dir, name, header)
	}
	return fmt.Errorf("entries of tar type %q are not supported", header.Typeflag)
}

func (x extractor) writeLink(dir *os.Root, name string, header *tar.Header) error {
	if err := dir.Symlink(header.Linkname, x.temp); err != nil {
		return err
	}
	if err := dir.Rename(x.temp, name); err != nil {
		return errors.Join(err, dir.Remove(x.temp))
	}
	return nil
}

func (x extractor) writeFile(dir *os.Root, name string, header *tar.Header) (err error) {
	d, err := draft.Create(dir, x.temp, name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	_, err = io.CopyBuffer(struct{ io.Writer }{d}, x.archive, x.buffer) // A file's ReadFrom would make a buffer of its own.
	if err == nil && d.Temp != "" {
		err = errors.Join(d.Chmod(modeOf(header)), dir.Chtimes(d.Temp, header.ModTime, header.ModTime))
	}
	if err == nil {
		_, err = d.Commit()
	}
	return err
}

func modeOf(header *tar.Header) fs.FileMode {
	return header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
}
