// Package gvisor runs sandboxes on runsc.
package gvisor

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// stateRoot holds runsc's state and control sockets. It is short because a socket's path is
// limited to 108 bytes, and under /run because none of it means anything after a reboot.
const stateRoot = "/run/paddock"

// Host is the runtime.Runtime of this machine.
type Host struct {
	// Builds are the versions of gVisor that sandboxes and snapshots here may need.
	*Builds
	// Total may be set before the first Start.
	Total Total

	// noNetwork is an empty network namespace for every gofer. Left alone, runsc would make one
	// and leave it mounted.
	noNetwork *os.File
}

// NewHost keeps builds under dir, and makes the one in current the default. noNetwork is an empty
// network namespace, which Close closes.
func NewHost(dir, current string, noNetwork *os.File) (*Host, error) {
	builds, err := openBuilds(dir, current)
	if err != nil {
		return nil, err
	}
	if err := prepareCgroups(); err != nil {
		return nil, err
	}
	return &Host{Builds: builds, noNetwork: noNetwork}, nil
}

// Close leaves running sandboxes alone.
func (h *Host) Close() error { return h.noNetwork.Close() }

// RemoveAll removes the sandboxes whose directories are under dir, for a node that is not running.
func RemoveAll(dir string) error {
	sandboxes, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range sandboxes {
		err = errors.Join(err, Remove(entry.Name(), filepath.Join(dir, entry.Name())))
	}
	for _, shared := range append(cgroupDirs(cgroupParent), stateRoot) {
		_ = unix.Rmdir(shared) // It fails while another node's sandboxes use it.
	}
	return err
}

func stateDir(id string) string { return filepath.Join(stateRoot, id) }
