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
	if err := extract(parent, name, first, tr); err != nil {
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
	return extractTree(root, top, first, tr)
}

// place returns the directory and the name that the top-level entry gets.
func place(dest, top string, isDir bool) (dir, name string, err error) {
	info, err := os.Stat(dest)
	switch {
	case err == nil && info.IsDir():
		return dest, top, nil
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
func extractTree(root *os.Root, top string, first *tar.Header, tr *tar.Reader) error {
	first.Name = "."
	dirs := []*tar.Header{first}
	for {
		header, err := tr.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
		name, err := filepath.Rel(top, header.Name)
		if err != nil || !filepath.IsLocal(name) {
			return errOutside(header.Name, top)
		}
		if err := extract(root, name, header, tr); err != nil {
			return fmt.Errorf("writing %s: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			header.Name = name
			dirs = append(dirs, header)
		}
	}
	// Directories come last and deepest first: writing changes their times, and their modes may forbid it.
	for _, header := range slices.Backward(dirs) {
		if err := setAttributes(root, header.Name, header); err != nil {
			return err
		}
	}
	return nil
}

func extract(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		err := root.Mkdir(name, 0o700)
		if errors.Is(err, fs.ErrExist) {
			if info, statErr := root.Lstat(name); statErr == nil && info.IsDir() {
				return nil
			}
		}
		return err
	}
	// Renaming replaces a link instead of writing through it, and spares the old file if the stream breaks.
	temp := filepath.Join(filepath.Dir(name), ".paddock-"+rand.Text())
	var err error
	switch header.Typeflag {
	case tar.TypeReg:
		err = writeFile(root, temp, header, content)
	case tar.TypeSymlink:
		err = root.Symlink(header.Linkname, temp)
	default:
		return fmt.Errorf("entries of tar type %q are not supported", header.Typeflag)
	}
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // It may never have been made.
	}
	return err
}

func writeFile(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return setAttributes(root, name, header)
}

func setAttributes(root *os.Root, name string, header *tar.Header) error {
	if err := root.Chtimes(name, header.ModTime, header.ModTime); err != nil {
		return err
	}
	return root.Chmod(name, header.FileInfo().Mode()&(fs.ModePerm|fs.ModeSticky))
}
