package archive

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	var err error
	switch header.Typeflag {
	case tar.TypeReg:
		err = x.writeFile(dir, header)
	case tar.TypeSymlink:
		err = dir.Symlink(header.Linkname, x.temp)
	default:
		return fmt.Errorf("entries of tar type %q are not supported", header.Typeflag)
	}
	if err == nil {
		err = dir.Rename(x.temp, name)
	}
	if err != nil {
		_ = dir.Remove(x.temp) // It may never have been made.
	}
	return err
}

func (x extractor) writeFile(dir *os.Root, header *tar.Header) error {
	f, err := dir.OpenFile(x.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unpolled, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, x.archive, x.buffer) // A file's ReadFrom would make a buffer of its own.
	if err := errors.Join(err, f.Chmod(modeOf(header)), f.Close()); err != nil {
		return err
	}
	return dir.Chtimes(x.temp, header.ModTime, header.ModTime)
}

func modeOf(header *tar.Header) fs.FileMode {
	return header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
}
