package gvisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// addsMountPoints reports whether runsc would create something in the container's root filesystem
// that is particular to this container. It creates the mount point of every host path there.
func (s *Spec) addsMountPoints(c *Container) bool {
	return slices.ContainsFunc(c.Mounts, func(m Mount) bool { return s.scratchAt(m.Source) == nil })
}

// mountPrivateRoot covers an image with a layer in bundle, so that one tenant's mount points never
// appear in the image that others share. The gofer takes its own reference, so the mount is needed
// only while the container starts.
func mountPrivateRoot(image, bundle string) (string, error) {
	info, err := os.Stat(image)
	if err != nil {
		return "", err
	}
	root, upper, work := privateRoot(bundle), filepath.Join(bundle, "upper"), filepath.Join(bundle, "work")
	if err := errors.Join(os.Mkdir(root, 0o700), os.Mkdir(work, 0o700), os.Mkdir(upper, 0o700), os.Chmod(upper, info.Mode())); err != nil {
		return "", err
	}
	lower, err := os.Open(image)
	if err != nil {
		return "", err
	}
	defer lower.Close()
	// The descriptor spares escaping the colon in a digest. Volatile spares a sync of the whole disk.
	options := fmt.Sprintf("lowerdir=/proc/self/fd/%d,upperdir=%s,workdir=%s,volatile", lower.Fd(), upper, work)
	if err := unix.Mount("paddock", root, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return "", fmt.Errorf("mounting an overlay at %s: %w", root, err)
	}
	return root, nil
}

// unmountPrivateRoot is harmless where nothing is mounted.
func unmountPrivateRoot(bundle string) { _ = unix.Unmount(privateRoot(bundle), unix.MNT_DETACH) }

func privateRoot(bundle string) string { return filepath.Join(bundle, "root") }
