package testenv

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// SmallDisk returns a directory that is a filesystem of its own, of that many bytes.
func SmallDisk(t *testing.T, size int64) string {
	t.Helper()
	dir := t.TempDir()
	Must(t, unix.Mount("small", dir, "tmpfs", 0, fmt.Sprint("size=", size)))
	t.Cleanup(func() { Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// Resize changes the size of a SmallDisk.
func Resize(t *testing.T, dir string, size int64) {
	t.Helper()
	Must(t, unix.Mount("small", dir, "tmpfs", unix.MS_REMOUNT, fmt.Sprint("size=", size)))
}
