package gvisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
	"paddock.dev/paddock/internal/node/runtime"
)

// CheckpointFiles are the files of a checkpoint without layers, in the order that the sandbox takes them.
var CheckpointFiles = []string{"checkpoint.img", "pages_meta.img", "pages.img"}

// filesystemFiles are those of gVisor's own checkpoint of files alone.
var filesystemFiles = []string{"fscheckpoint.pb", "multitar.img", "pages_meta.img", "pages.img"}

// diskReserve is what a checkpoint must leave free. One that ran into a full disk may be short
// although gVisor reported success, and whatever shares the disk needs room to go on.
const diskReserve = 64 << 20

func (s *sandbox) Save(ctx context.Context, to runtime.Checkpoint) (err error) {
	if err := checkRoom(to.Dir); err != nil {
		return err
	}
	if err := setLimits(s.id, s.limits, unlimited, unlimited); err != nil {
		return fmt.Errorf("lifting its limits: %w", err)
	}
	names, save := CheckpointFiles, s.saveWhole
	switch {
	case s.format >= formatLayered && to.FilesOnly:
		names, save = layeredFiles[:3], s.saveLayers
	case s.format >= formatLayered:
		names, save = layeredFiles, s.saveLayers
	case to.FilesOnly:
		names, save = filesystemFiles, s.saveFilesystems
	}
	var fds []int
	for _, name := range names {
		file, openErr := os.OpenFile(filepath.Join(to.Dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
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
	err = save(ctx, to, fds)
	return cmp.Or(checkRoom(to.Dir), err)
}

func (s *sandbox) saveWhole(ctx context.Context, _ runtime.Checkpoint, fds []int) error {
	return s.call(ctx, "Checkpoint", map[string]any{
		"Resume":                              true, // Otherwise even a failed save ends the sandbox.
		"metadata":                            map[string]string{"compression": "none"},
		"have_pages_file":                     true,
		"app_mf_exclude_committed_zero_pages": true,
	}, fds...)
}

func (s *sandbox) saveFilesystems(ctx context.Context, _ runtime.Checkpoint, fds []int) error {
	everything := map[string]any{"paths": []map[string]string{{"path": "all-tmpfs"}}}
	return s.call(ctx, "FSSave", map[string]any{"paths": []any{everything}}, fds...)
}

// HasFiles implements runtime.Runtime.
func (*Host) HasFiles(dir string) bool {
	return slices.ContainsFunc([]string{fileListFile, filesystemFiles[0]}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

func (s *sandbox) HasChanged(ctx context.Context) (changed bool, _ error) {
	if s.format < formatLayered {
		return true, errors.ErrUnsupported
	}
	err := s.ask(ctx, "HasChanged", nil, &changed)
	return changed, err
}

func checkRoom(dir string) error {
	disk, err := fsutil.Statfs(dir)
	if err != nil {
		return err
	}
	if disk.Available() < diskReserve {
		return fmt.Errorf("%w: a snapshot must leave %d MiB of the node's disk free", unix.ENOSPC, diskReserve>>20)
	}
	return nil
}

// stateFiles are the sparse host files that hold a sandbox's state. Most have no name, so they are
// reached through its kernel's descriptors, which stay the same for its life.
type stateFiles struct{ memory, disk []string }

func (s *sandbox) Footprint() (_ runtime.Footprint, err error) {
	files := s.files.Load()
	if files == nil {
		if files, err = findStateFiles(s.pid); err != nil {
			return runtime.Footprint{}, err
		}
		s.files.Store(files)
	}
	return runtime.Footprint{MemoryBytes: allocated(files.memory), DiskBytes: allocated(files.disk), SavedMemoryBytes: s.savedMemory.Load()}, nil
}

// CostOf returns what a running sandbox of this machine takes for itself: the memory that the host
// cannot reclaim, and the disk of its files. Its layers are in neither.
func CostOf(id string) (memoryBytes, diskBytes int64, err error) {
	pid, err := kernelPID(id)
	if err != nil {
		return 0, 0, err
	}
	s := &sandbox{id: id, pid: pid}
	size, sizeErr := s.Footprint()
	memoryBytes, err = s.MemoryBytes()
	return memoryBytes, size.DiskBytes, errors.Join(err, sizeErr)
}

func findStateFiles(pid int) (*stateFiles, error) {
	dir := fmt.Sprintf("/proc/%d/fd", pid)
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		return nil, goneIfMissing(err)
	}
	files, seen := &stateFiles{}, map[string]bool{}
	for _, fd := range descriptors {
		path := filepath.Join(dir, fd.Name())
		target, _ := os.Readlink(path) // One that has been closed is none of these.
		switch name := filepath.Base(target); {
		case seen[target]:
		case strings.HasPrefix(name, "memfd:runsc-memory"):
			files.memory = append(files.memory, path)
		case strings.HasPrefix(name, "runsc-filestore-"), strings.HasPrefix(name, ".gvisor.filestore."):
			files.disk = append(files.disk, path)
		}
		seen[target] = true
	}
	return files, nil
}

func allocated(paths []string) (total int64) {
	for _, path := range paths {
		var file unix.Stat_t
		if unix.Stat(path, &file) == nil {
			total += file.Blocks * 512
		}
	}
	return total
}
