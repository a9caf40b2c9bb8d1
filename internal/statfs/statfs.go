// Package statfs measures filesystems in bytes. The agent uses it, so it imports next to nothing.
package statfs

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// Disk is what the kernel says of a filesystem.
type Disk struct{ unix.Statfs_t }

// Of measures the filesystem that holds path.
func Of(path string) (Disk, error) {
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
