package gvisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/node/runtime"
)

// addsMountPoints reports whether runsc would create something in the container's root filesystem
// that is particular to this container. It creates the mount point of every host path there.
func (s sandboxSpec) addsMountPoints(c *runtime.Container) bool {
	return slices.ContainsFunc(c.Mounts, func(m runtime.Mount) bool { return s.scratchAt(m.Source) == nil })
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

// nameFiles are the keys of Spec.NameFiles, in the order of their mounts, which a restore must repeat.
var nameFiles = []string{"hostname", "hosts", "resolv.conf"}

// nameFilesOf tells which of the name files gVisor writes into a container's root filesystem, where
// root can edit them, and which have to be mounted. A container's own mount takes the place of either.
func (s sandboxSpec) nameFilesOf(c *runtime.Container, format Format) (written, mounted []string) {
	covers := func(path string) bool {
		return slices.ContainsFunc(c.Mounts, func(m runtime.Mount) bool { return m.Destination == path })
	}
	names := slices.DeleteFunc(slices.Clone(nameFiles), func(name string) bool { return covers("/etc/" + name) })
	if format < formatGuarded || c.ReadOnlyRoot || covers("/etc") {
		return nil, names
	}
	return names, nil
}

func (s sandboxSpec) nameFileSource(name string) string { return filepath.Join(s.Dir, "etc", name) }

// writeNameFiles makes the sources of the name files that a container mounts.
func (s sandboxSpec) writeNameFiles(c *runtime.Container, format Format) error {
	_, mounted := s.nameFilesOf(c, format)
	for _, name := range mounted {
		path := s.nameFileSource(name)
		if text, err := os.ReadFile(path); err == nil && string(text) == s.NameFiles[name] {
			continue // An earlier container may be reading it.
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(s.NameFiles[name]), 0o644), os.Chmod(path, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
