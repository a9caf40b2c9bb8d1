package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
)

// Tree is the part of *os.Root that making and opening files needs.
type Tree interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Mkdir(name string, perm fs.FileMode) error
	Lchown(name string, uid, gid int) error
	Stat(name string) (fs.FileInfo, error)
	Remove(name string) error
}

// Whole is the container's whole filesystem as a Tree. Unlike a Root it follows absolute links.
var Whole Tree = whole{}

type whole struct{}

func (whole) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }
func (whole) Lchown(name string, uid, gid int) error    { return os.Lchown(name, uid, gid) }
func (whole) Stat(name string) (fs.FileInfo, error)     { return os.Stat(name) }
func (whole) Remove(name string) error                  { return os.Remove(name) }
func (whole) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

// MkdirAll makes a directory and its parents. Those that it makes belong to u.
func MkdirAll(t Tree, u session.User, dir string) error {
	info, err := t.Stat(dir)
	switch {
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: dir, Err: syscall.ENOTDIR}
	case !errors.Is(err, fs.ErrNotExist), filepath.Dir(dir) == dir:
		return err
	}
	if err := MkdirAll(t, u, filepath.Dir(dir)); err != nil {
		return err
	}
	if err := t.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil // Another upload of the same batch made it.
	} else if err != nil {
		return err
	}
	return give(t, u, dir)
}

// create opens an emptied file for writing. A new file and its new parents belong to u. One that
// exists keeps its owner, mode and links.
func create(t Tree, u session.User, name string) (*os.File, error) {
	if err := MkdirAll(t, u, filepath.Dir(name)); err != nil {
		return nil, err
	}
	f, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		f, _, err = openRegular(t, name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		return f, err
	} else if err != nil {
		return nil, err
	}
	if err := give(t, u, name); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// give hands something just made to u, or else takes it back.
func give(t Tree, u session.User, name string) error {
	if u.Credential == nil {
		return nil
	}
	if err := t.Lchown(name, int(u.Credential.Uid), int(u.Credential.Gid)); err != nil {
		_ = t.Remove(name) // The first error is the one that matters.
		return fmt.Errorf("cannot make files for user %q: %w", u.Name, err)
	}
	return nil
}

// openRegular refuses pipes and devices, which can block for ever or never end.
func openRegular(t Tree, name string, flag int) (*os.File, fs.FileInfo, error) {
	errIrregular := wire.Errorf(connect.CodeInvalidArgument, "%s is not a regular file", name)
	f, err := t.OpenFile(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o644)
	if errors.Is(err, syscall.ENXIO) { // A socket, or a pipe that nothing reads.
		return nil, nil, errIrregular
	} else if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		err = errIrregular
	default:
		return f, info, nil
	}
	f.Close()
	return nil, nil, err
}
