// Package disk gives a claim a file system of a fixed size, kept in a sparse file.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
)

const (
	// MinSize is the size of the smallest disk.
	MinSize = 16 << 20

	imageFile = "disk.img"
)

// Create makes dir a disk of size bytes, durably. It leaves a disk that is already there alone.
func Create(ctx context.Context, dir string, size int64) error {
	if err := create(ctx, dir, size); err != nil {
		return fmt.Errorf("making a disk in %s: %w", dir, err)
	}
	return nil
}

func create(ctx context.Context, dir string, size int64) error {
	image := filepath.Join(dir, imageFile)
	if _, err := os.Stat(image); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	staged := image + ".new"
	if err := errors.Join(os.WriteFile(staged, nil, 0o600), os.Truncate(staged, size)); err != nil {
		return errors.Join(err, os.Remove(staged))
	}
	// A hole reads as zeros, so nothing needs clearing. Source trees need more inodes than usual.
	mkfs := exec.CommandContext(ctx, "mkfs.ext4", "-q", "-F", "-m", "0", "-b", "4096", "-i", "8192",
		"-E", "lazy_itable_init=1,lazy_journal_init=1", staged)
	if out, err := mkfs.CombinedOutput(); err != nil {
		return errors.Join(fmt.Errorf("mkfs.ext4: %w: %s", err, strings.TrimSpace(string(out))), os.Remove(staged))
	}
	return errors.Join(fsutil.Rename(staged, image), fsutil.Sync(filepath.Dir(dir)))
}

// Allocated is what the disk in dir takes of the host's, or 0 if it is gone.
func Allocated(dir string) int64 {
	var image unix.Stat_t
	if unix.Stat(filepath.Join(dir, imageFile), &image) != nil {
		return 0
	}
	return image.Blocks * 512
}

// Used is what the files of the disk at target take, whether or not they have reached the host's yet.
func Used(target string) int64 {
	disk, err := fsutil.Statfs(target)
	if err != nil {
		return 0
	}
	return disk.Used()
}

// Mount mounts the disk in dir at target. Mounts of one disk share one file system, and its loop
// device goes by itself with the last of them. The host follows no symbolic link on it.
func Mount(ctx context.Context, dir, target string) error {
	device, err := loopDevice(ctx, filepath.Join(dir, imageFile))
	if err != nil {
		return fmt.Errorf("attaching the disk in %s: %w", dir, err)
	}
	defer device.Close()
	// discard hands the blocks of deleted files back to the host.
	const flags = unix.MS_NODEV | unix.MS_NOSUID | unix.MS_NOSYMFOLLOW
	if err := unix.Mount(device.Name(), target, "ext4", flags, "discard,noinit_itable"); err != nil {
		return fmt.Errorf("mounting the disk in %s: %w", dir, err)
	}
	return nil
}
