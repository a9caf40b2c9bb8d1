package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/draft"
)

// Tree is the part of *os.Root that making and opening files needs.
type Tree interface {
	draft.Dir
	Mkdir(name string, perm fs.FileMode) error
	Lchown(name string, uid, gid int) error
	Stat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
}

// Whole is the container's whole filesystem as a Tree. Unlike a Root it follows absolute links.
var Whole Tree = whole{}

type whole struct{}

func (whole) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }
func (whole) Lchown(name string, uid, gid int) error    { return os.Lchown(name, uid, gid) }
func (whole) Stat(name string) (fs.FileInfo, error)     { return os.Stat(name) }
func (whole) Remove(name string) error                  { return os.Remove(name) }
func (whole) Lstat(name string) (fs.FileInfo, error)    { return os.Lstat(name) }
func (whole) Readlink(name string) (string, error)      { return os.Readlink(name) }
func (whole) Rename(from, to string) error              { return os.Rename(from, to) }
func (whole) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

// Escapes reports whether err is an os.Root's refusal of a path that leads out of it. That error is
// not exported, but it is the one that is not the kernel's.
func Escapes(err error) bool {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	return ok && !errors.As(pathErr, new(syscall.Errno))
}

// Names returns the sorted names in a directory.
func Names(t Tree, name string) ([]string, error) {
	dir, err := t.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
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
	f, err := t.OpenFile(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o644)
	if errors.Is(err, syscall.ENXIO) { // A socket, or a pipe that nothing reads.
		return nil, nil, errIrregular(name)
	} else if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		err = errIrregular(name)
	default:
		return f, info, nil
	}
	f.Close()
	return nil, nil, err
}

func errIrregular(name string) error {
	return wire.Errorf(connect.CodeInvalidArgument, "%s is not a regular file", name)
}

// walk visits what is below dir, to a depth, and each directory before it is read. It follows no
// link but dir itself, and passes over directories below dir that it cannot see into.
func walk(dir string, depth uint32, visit func(path string, entry fs.DirEntry) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if err := visit(path, entry); err != nil {
			return err
		}
		if entry.IsDir() && depth > 1 {
			if err := walk(path, depth-1, visit); err != nil && !outOfSight(err) {
				return err
			}
		}
	}
	return nil
}

// outOfSight reports whether err is about a path that has just gone, or that is forbidden.
func outOfSight(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission)
}

func checkDir(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "stat", Path: path, Err: syscall.ENOTDIR}
	}
	return err
}

// isRealDir reports whether path is a directory and not a link to one.
func isRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
