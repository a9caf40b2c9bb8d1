// Package gvisor runs sandboxes on runsc. It knows nothing of Kubernetes.
package gvisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// stateRoot holds runsc's state and control sockets. It is short because a socket's path is
// limited to 108 bytes, and under /run because none of it means anything after a reboot.
const stateRoot = "/run/paddock"

// Host starts sandboxes on this machine.
type Host struct {
	// Builds are the versions of gVisor that sandboxes and snapshots here may need.
	*Builds
	// Total may be set before the first Start.
	Total Total

	// noNetwork is an empty network namespace for every gofer. Left alone, runsc would make one
	// and leave it mounted.
	noNetwork *os.File
}

// NewHost keeps builds under dir, and makes the one in current the default.
func NewHost(dir, current string) (*Host, error) {
	builds, err := openBuilds(dir, current)
	if err != nil {
		return nil, err
	}
	if err := prepareCgroups(); err != nil {
		return nil, err
	}
	noNetwork, err := emptyNetworkNamespace()
	if err != nil {
		return nil, fmt.Errorf("making the gofers' network namespace: %w", err)
	}
	return &Host{Builds: builds, noNetwork: noNetwork}, nil
}

// Close leaves running sandboxes alone.
func (h *Host) Close() error { return h.noNetwork.Close() }

func emptyNetworkNamespace() (ns *os.File, err error) {
	const self = "/proc/thread-self/ns/net"
	runtime.LockOSThread()
	home, err := os.Open(self)
	if err == nil {
		defer home.Close()
		err = unix.Unshare(unix.CLONE_NEWNET)
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	ns, err = os.Open(self)
	if stuck := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); stuck != nil {
		return nil, errors.Join(err, stuck) // The thread stays locked, so nothing else runs on it.
	}
	runtime.UnlockOSThread()
	return ns, err
}

// Tidy removes the directories that all sandboxes share, unless one still uses them.
func Tidy() {
	_ = unix.Rmdir(stateRoot)
	for _, dir := range cgroupDirs(cgroupParent) {
		_ = unix.Rmdir(dir)
	}
}

func stateDir(id string) string { return filepath.Join(stateRoot, id) }
