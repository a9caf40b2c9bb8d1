package gvisor

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opencontainers/cgroups"
)

var expecting sync.Mutex

// ExpectStart says that Start will soon be called.
//
// On version 1 of cgroups runsc moves itself into the sandbox's, and before the first move in a while
// the kernel waits out an RCU grace period, which is a sixth of a start. Moving this process to where
// it already is begins that wait now. On version 2 nothing is moved, and nothing waits.
func ExpectStart() {
	if dir := ownCgroup(); dir != "" && expecting.TryLock() {
		go func() {
			defer expecting.Unlock()
			if holdsThisProcess(dir) {
				_ = cgroups.WriteCgroupProc(dir, os.Getpid()) // A failure costs only the head start.
			}
		}()
	}
}

// ownCgroup is the directory that /proc names for this process on version 1, or "".
var ownCgroup = sync.OnceValue(func() string {
	if cgroups.IsCgroup2UnifiedMode() {
		return ""
	}
	own, err := cgroups.GetOwnCgroup("pids")
	if err != nil {
		return ""
	}
	return filepath.Join(cgroupRoot, "pids", own)
})

// holdsThisProcess may be false in a container, whose /proc counts from another root than its mounts do.
func holdsThisProcess(dir string) bool {
	pids, _ := cgroups.GetPids(dir)
	return slices.Contains(pids, os.Getpid())
}
