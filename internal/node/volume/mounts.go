package volume

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// claimSource returns a path for sub, in a claim, that no sandbox can redirect. A subpath is opened
// beneath the claim's root, and that open file is mounted where no sandbox reaches.
func (s *Set) claimSource(volumeName, sub string) (string, error) {
	root := filepath.Join(s.diskMount(volumeName), claimRoot)
	if sub == "." {
		return root, nil
	}
	s.mountMu.Lock()
	defer s.mountMu.Unlock()
	target := fmt.Sprintf("%s.%x", s.diskMount(volumeName), sha256.Sum256([]byte(sub)))
	if err := mountOnce(target, func() error { return pin(root, sub, target) }); err != nil {
		return "", fmt.Errorf("subPath %q: %w", sub, err)
	}
	return target, nil
}

func pin(dir, sub, target string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := makeBeneath(root, sub); err != nil {
		return err
	}
	// O_NONBLOCK, or a FIFO would hold this up for ever.
	source, err := root.OpenFile(sub, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	// A crash may have left a mount point of the other type.
	if err := os.Remove(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case info.IsDir():
		err = os.Mkdir(target, 0o700)
	case info.Mode().IsRegular():
		err = os.WriteFile(target, nil, 0o600)
	default:
		err = errors.New("neither a directory nor a regular file")
	}
	if err != nil {
		return err
	}
	return unix.Mount(fmt.Sprintf("/proc/self/fd/%d", source.Fd()), target, "", unix.MS_BIND, "")
}

// makeBeneath makes the missing directories of path, with the mode of root.
func makeBeneath(root *os.Root, path string) error {
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	var prefix string
	for part := range strings.SplitSeq(path, "/") {
		prefix = filepath.Join(prefix, part)
		if err = root.Mkdir(prefix, 0o700); err == nil {
			err = chmodDir(root, prefix, info.Mode())
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// chmodDir goes through a descriptor, since Root.Chmod can be raced with a link.
func chmodDir(root *os.Root, path string, mode fs.FileMode) error {
	dir, err := root.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Chmod(mode)
}

// mountOnce calls mount unless something is mounted at target already.
func mountOnce(target string, mount func() error) error {
	mounted, err := mountinfo.Mounted(target)
	if mounted || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return mount()
}

// unmountAll removes a directory of mount points. It never descends into one.
func unmountAll(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, unmount(filepath.Join(dir, entry.Name())))
	}
	if err != nil {
		return err
	}
	return os.Remove(dir)
}

func unmount(path string) error {
	// EINVAL means that nothing is mounted there.
	if err := unix.Unmount(path, unix.MNT_DETACH); err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("unmounting %s: %w", path, err)
	}
	return os.Remove(path)
}
