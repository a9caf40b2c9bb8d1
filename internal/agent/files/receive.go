package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/draft"
)

const (
	// draftPrefix begins the name that a file's new content has until it is whole.
	draftPrefix = ".paddock-upload-"
	// maxLinks is how many symbolic links Linux follows.
	maxLinks = 40
)

// Receive writes an upload's content to a file. A new file and its new parents belong to u. One that
// exists keeps its owner, mode, attributes and links. If it fails, the file is as it was, or absent.
func Receive(t Tree, u session.User, name string, content io.Reader) error {
	return receive(t, u, name, content, func(string) error { return nil })
}

// receive also calls finish with the path of the whole file, where it can before that replaces another.
func receive(t Tree, u session.User, name string, content io.Reader, finish func(path string) error) error {
	if err := MkdirAll(t, u, filepath.Dir(name)); err != nil {
		return err
	}
	for range maxLinks {
		f, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			return fillNew(t, u, name, f, content, finish)
		}
		dir, _ := filepath.Split(name) // Cleaning would misread ".." after a link.
		switch old, statErr := t.Lstat(name); {
		case statErr != nil:
			return err
		case old.Mode().IsRegular():
			return replace(t, name, content, finish)
		case old.IsDir():
			return &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
		case old.Mode()&fs.ModeSymlink == 0:
			return errIrregular(name)
		}
		if name, err = t.Readlink(name); err != nil {
			return err
		} else if !filepath.IsAbs(name) {
			name = dir + name
		}
	}
	return &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
}

// fillNew needs no draft, since there is nothing to lose.
func fillNew(t Tree, u session.User, name string, f *os.File, content io.Reader, finish func(string) error) (err error) {
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := give(t, u, name); err != nil {
		return err
	}
	if err = fill(f, content); err == nil {
		err = finish(name)
	}
	if err != nil {
		ours, _ := f.Stat()
		if now, _ := t.Lstat(name); os.SameFile(ours, now) { // Another upload may have replaced it.
			_ = t.Remove(name) // The first error is the one that matters.
		}
	}
	return err
}

func replace(t Tree, name string, content io.Reader, finish func(string) error) (err error) {
	d, err := draft.Create(t, draftFor(name), name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	if err := fill(d, content); err != nil {
		return err
	}
	var renamed bool
	if d.Temp == "" || !copyAttributes(t, name, d.File) {
		err = d.Overwrite()
	} else if err = finish(d.Temp); err == nil {
		renamed, err = d.Commit()
	}
	if err != nil || renamed {
		return err
	}
	return finish(name)
}

// copyAttributes gives f the owner, mode and extended attributes of the named file, and reports
// whether f can then take its place unnoticed. It cannot if the file has other links, nor if it is
// read-only, since a rename would not ask for the right to write.
func copyAttributes(t Tree, name string, f *os.File) bool {
	old, info, err := openRegular(t, name, os.O_RDONLY)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) && f.Chmod(0o644) == nil // It was removed during the upload.
	}
	defer old.Close()
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Nlink > 1 || info.Mode()&0o200 == 0 || f.Chown(int(stat.Uid), int(stat.Gid)) != nil || f.Chmod(info.Mode()) != nil {
		return false
	}
	from, to := int(old.Fd()), int(f.Fd())
	names, _ := sized(func(buf []byte) (int, error) { return unix.Flistxattr(from, buf) })
	for attr := range strings.SplitSeq(names, "\x00") {
		if attr == "" || attr == "security.capability" { // Any write drops a file's capabilities.
			continue
		}
		value, ok := sized(func(buf []byte) (int, error) { return unix.Fgetxattr(from, attr, buf) })
		if !ok || unix.Fsetxattr(to, attr, []byte(value), 0) != nil {
			return false
		}
	}
	return true
}

// Write is Receive for a command, as its own user. Its input simply ends if its caller is cut off,
// so it is told the size.
func Write(name string, input io.Reader, size int64, appending bool) (err error) {
	content := &exactReader{io.LimitedReader{R: input, N: size}}
	if _, err := os.Stat(name); !appending || errors.Is(err, fs.ErrNotExist) {
		return Receive(Whole, session.User{}, name, content)
	}
	f, _, err := openRegular(Whole, name, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	d, err := draft.Create(Whole, draftFor(name), name)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := fill(d, content); err != nil {
		return err
	}
	old, err := f.Stat()
	if err != nil {
		return err
	}
	if _, err := io.CopyBuffer(struct{ io.Writer }{f}, io.NewSectionReader(d, 0, size), make([]byte, copyBuffer)); err != nil {
		return errors.Join(err, f.Truncate(old.Size()))
	}
	return nil
}

// exactReader fails if its input ends before the limit.
type exactReader struct{ io.LimitedReader }

func (r *exactReader) Read(b []byte) (int, error) {
	n, err := r.LimitedReader.Read(b)
	if errors.Is(err, io.EOF) && r.N > 0 {
		err = fmt.Errorf("its last %d bytes did not arrive", r.N)
	}
	return n, err
}

// draftFor returns a new name beside a file.
func draftFor(name string) string {
	dir, _ := filepath.Split(name)
	return dir + draftPrefix + rand.Text()
}
