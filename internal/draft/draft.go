// Package draft keeps a file's new content apart until it is whole, so that a write that fails
// leaves the old content as it was.
package draft

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Dir is the part of *os.Root that a draft needs.
type Dir interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Lstat(name string) (fs.FileInfo, error)
	Rename(from, to string) error
	Remove(name string) error
}

// File is new content for a target. It must be closed, which discards what was not committed.
type File struct {
	*os.File
	// Temp is its name beside the target. It is empty if it has none, or no longer has.
	Temp string

	dir    Dir
	target string
}

// Create starts a draft for target under the name temp, which is in the same directory. If that
// takes no new file but target exists, the draft has no name and can only overwrite.
func Create(dir Dir, temp, target string) (*File, error) {
	// O_NONBLOCK spares four system calls, with which os tries in vain to put a file in its poller.
	f, err := dir.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, 0o600)
	if err == nil {
		return &File{File: f, Temp: temp, dir: dir, target: target}, nil
	}
	if !isRegular(dir, target) {
		return nil, &fs.PathError{Op: "create", Path: target, Err: errors.Unwrap(err)}
	}
	if f, err = unnamedFile(); err != nil {
		return nil, err
	}
	return &File{File: f, dir: dir, target: target}, nil
}

// unnamedFile is on disk if it can be. In a read-only root filesystem it is in memory.
func unnamedFile() (*os.File, error) {
	if f, err := os.CreateTemp("", ".paddock-"); err == nil {
		return f, os.Remove(f.Name())
	}
	fd, err := unix.MemfdCreate("draft", unix.MFD_CLOEXEC)
	return os.NewFile(uintptr(fd), "draft"), os.NewSyscallError("memfd_create", err)
}

// Write names the target in its error, since the draft's name means nothing to a user.
func (d *File) Write(b []byte) (int, error) {
	n, err := d.File.Write(b)
	if err != nil {
		err = &fs.PathError{Op: "write", Path: d.target, Err: errors.Unwrap(err)}
	}
	return n, err
}

// Commit renames the draft to its target. It overwrites a file that cannot be replaced in that way,
// such as one that is a mount, and reports which it did.
func (d *File) Commit() (renamed bool, err error) {
	if d.Temp != "" {
		if err := d.dir.Rename(d.Temp, d.target); err == nil {
			d.Temp = ""
			return true, nil
		} else if !isRegular(d.dir, d.target) {
			return false, err
		}
	}
	return false, d.Overwrite()
}

// overwriting keeps two drafts from being mixed in one file.
var overwriting sync.Mutex

// Overwrite copies the draft into its target, which keeps its links and all its attributes. It
// reserves the space first, so that a full disk stops it before it has changed a byte.
func (d *File) Overwrite() (err error) {
	overwriting.Lock()
	defer overwriting.Unlock()
	f, err := d.dir.OpenFile(d.target, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	old, oldErr := f.Stat()
	size, sizeErr := d.Seek(0, io.SeekEnd)
	if err := errors.Join(oldErr, sizeErr); err != nil {
		return err
	}
	if err := reserve(f, size); err != nil {
		return errors.Join(&fs.PathError{Op: "write", Path: d.target, Err: err}, f.Truncate(old.Size()))
	}
	if _, err := io.Copy(f, io.NewSectionReader(d, 0, size)); err != nil || old.Size() <= size {
		return err
	}
	return f.Truncate(size)
}

// reserve fails only for want of space. Files such as those in /proc cannot reserve any, and need none.
func reserve(f *os.File, size int64) error {
	for {
		switch err := unix.Fallocate(int(f.Fd()), 0, 0, size); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT), errors.Is(err, unix.EFBIG):
			return err
		default:
			return nil
		}
	}
}

// Close removes the draft, unless it has become the target.
func (d *File) Close() error {
	if d.Temp != "" {
		_ = d.dir.Remove(d.Temp) // Something else may have removed it.
	}
	return d.File.Close()
}

func isRegular(dir Dir, name string) bool {
	info, err := dir.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}
