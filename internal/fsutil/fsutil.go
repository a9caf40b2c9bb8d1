// Package fsutil measures filesystems, and makes changes to files survive a crash of the machine.
// The agent uses it, so it imports next to nothing.
package fsutil

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Disk is what the kernel says of a filesystem.
type Disk struct{ unix.Statfs_t }

// Statfs measures the filesystem that holds path.
func Statfs(path string) (Disk, error) {
	var d Disk
	if err := unix.Statfs(path, &d.Statfs_t); err != nil {
		return Disk{}, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	return d, nil
}

// Size is what the filesystem holds when it is full.
func (d Disk) Size() int64 { return d.bytes(d.Blocks) }

// Used is what its files take.
func (d Disk) Used() int64 { return d.bytes(d.Blocks - d.Bfree) }

// Available is what any user can still write.
func (d Disk) Available() int64 { return d.bytes(d.Bavail) }

// bytes counts in Frsize, since Bsize is the best size for a write, and far larger on virtiofs.
// Some of gVisor's filesystems give only Bsize.
func (d Disk) bytes(blocks uint64) int64 { return int64(blocks) * cmp.Or(d.Frsize, d.Bsize) }

// DraftSuffix ends the name of what WriteFile leaves if the machine crashes.
const DraftSuffix = ".new"

// Sync flushes a file, or the names in a directory, to disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Rename publishes something that is already on disk under a new name.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// WriteFile gives a file new contents, all at once or not at all. It leaves no draft if it fails.
func WriteFile(path string, data []byte) error {
	draft := path + DraftSuffix
	if err := errors.Join(os.WriteFile(draft, data, 0o600), Sync(draft)); err != nil {
		_ = os.Remove(draft) // It may never have been made.
		return err
	}
	return Rename(draft, path)
}
