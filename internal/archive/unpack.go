package archive

import (
	"archive/tar"
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock.dev/paddock/internal/draft"
)

// Unpack extracts an archive with one top-level entry: into dest if that is a directory, and
// otherwise as dest. Whatever the archive holds, nothing is written outside dest, no file becomes
// set-user-ID or set-group-ID, and an existing file is replaced only by a complete one.
func Unpack(r io.Reader, dest string) error {
	tr := tar.NewReader(bufio.NewReaderSize(r, bufferSize))
	first, err := tr.Next()
	if errors.Is(err, io.EOF) {
		return errors.New("the archive is empty")
	} else if err != nil {
		return fmt.Errorf("reading the archive: %w", err)
	}
	top := path.Clean(first.Name)
	if !filepath.IsLocal(top) || strings.Contains(top, "/") {
		return fmt.Errorf("the archive starts with %q, which is not a top-level entry", first.Name)
	}
	dir, name, err := place(dest, top, first.Typeflag == tar.TypeDir)
	if err != nil {
		return err
	}
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	x := newExtractor(tr)
	if err := x.extract(parent, name, first); err != nil {
		return fmt.Errorf("writing %s: %w", filepath.Join(dir, name), err)
	}
	if first.Typeflag != tar.TypeDir {
		return expectEnd(tr, top)
	}
	// The tree gets a root of its own, or a link in it could lead to dest's neighbours.
	root, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	return x.extractTree(root, top, first)
}

// place returns the directory and the name that the top-level entry gets.
func place(dest, top string, isDir bool) (dir, name string, err error) {
	info, err := os.Stat(dest)
	link, _ := os.Readlink(dest) // It is empty for anything but a link.
	switch {
	case err == nil && info.IsDir():
		return dest, top, nil
	// A rename would replace /dev/null, or /dev/stdout, which leads to a file when output is redirected.
	case err == nil && !info.Mode().IsRegular(), strings.HasPrefix(link, "/proc/self/fd/"):
		return "", "", fmt.Errorf("%s is neither a file nor a directory", dest)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", "", err
	case dest == "", strings.HasSuffix(dest, "/") && !isDir:
		return "", "", fmt.Errorf("%q is not a directory: %w", dest, fs.ErrNotExist)
	}
	dest = filepath.Clean(dest)
	return filepath.Dir(dest), filepath.Base(dest), nil
}

func expectEnd(tr *tar.Reader, top string) error {
	header, err := tr.Next()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the archive: %w", err)
	}
	return errOutside(header.Name, top)
}

func errOutside(name, top string) error {
	return fmt.Errorf("the archive's entry %q is outside its top-level entry %q", name, top)
}

// extractTree extracts the entries that follow first, a directory named top, into root.
func (x extractor) extractTree(root *os.Root, top string, first *tar.Header) error {
	first.Name = "."
	dirs := []*tar.Header{first}
	at := cursor{root: root}
	defer at.leave()
	for {
		header, err := x.archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
		name, err := filepath.Rel(top, header.Name)
		if err != nil || !filepath.IsLocal(name) {
			return errOutside(header.Name, top)
		}
		dir, err := at.enter(filepath.Dir(name))
		if err == nil {
			err = x.extract(dir, filepath.Base(name), header)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			header.Name = name
			dirs = append(dirs, header)
		}
	}
	// Directories come last and deepest first: writing changes their times, and their modes may forbid it.
	for _, header := range slices.Backward(dirs) {
		if err := root.Chtimes(header.Name, header.ModTime, header.ModTime); err != nil {
			return err
		}
		if err := root.Chmod(header.Name, modeOf(header)); err != nil {
			return err
		}
	}
	return nil
}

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
