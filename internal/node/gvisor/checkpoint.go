package gvisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/statfs"
)

// CheckpointFiles are the files of a checkpoint, in the order that the sandbox takes them.
var CheckpointFiles = []string{"checkpoint.img", "pages_meta.img", "pages.img"}

// diskReserve is what a checkpoint must leave free. One that ran into a full disk may be short
// although gVisor reported success, and whatever shares the disk needs room to go on.
const diskReserve = 64 << 20

// Checkpoint writes the sandbox's state to CheckpointFiles in dir, without syncing them. The
// sandbox carries on as it was, frozen or not, whatever the outcome.
func (s *Sandbox) Checkpoint(ctx context.Context, dir string) (err error) {
	if err := checkRoom(dir); err != nil {
		return err
	}
	var fds []int
	for _, name := range CheckpointFiles {
		file, openErr := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if openErr != nil {
			return openErr
		}
		defer func() {
			if err != nil { // After a failure the sandbox keeps the file open, and so its space.
				_ = file.Truncate(0)
			}
			_ = file.Close()
		}()
		fds = append(fds, int(file.Fd()))
	}
	err = s.call(ctx, "Checkpoint", map[string]any{
		"Resume":                              true, // Otherwise even a failed save ends the sandbox.
		"metadata":                            map[string]string{"compression": "none"},
		"have_pages_file":                     true,
		"app_mf_exclude_committed_zero_pages": true,
	}, fds...)
	return cmp.Or(checkRoom(dir), err)
}

func checkRoom(dir string) error {
	disk, err := statfs.Of(dir)
	if err != nil {
		return err
	}
	if disk.Available() < diskReserve {
		return fmt.Errorf("%w: a snapshot must leave %d MiB of the node's disk free", unix.ENOSPC, diskReserve>>20)
	}
	return nil
}
