package gvisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/opencontainers/cgroups"
	cgroupv1 "github.com/opencontainers/cgroups/fs"
	cgroupv2 "github.com/opencontainers/cgroups/fs2"

	"paddock.dev/paddock/internal/node/runtime"
)

// runsc makes each sandbox's cgroup and sets its limits, on either version of cgroups. This file
// reads it, and ends the sandbox through it, which `runsc delete` does ten times slower.

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupParent = "/paddock"

	// exitTimeout bounds the wait for killed processes, which may be stuck on a failing disk.
	exitTimeout = 30 * time.Second
)

func cgroupPath(id string) string { return path.Join(cgroupParent, id) }

// controllerDir is where a cgroup has the files of one controller.
func controllerDir(controller, cgroup string) string {
	if cgroups.IsCgroup2UnifiedMode() {
		return filepath.Join(cgroupRoot, cgroup)
	}
	return filepath.Join(cgroupRoot, controller, cgroup)
}

// hierarchies lists where cgroups are mounted: once for version 2, by controller for version 1.
var hierarchies = sync.OnceValue(func() []string {
	if cgroups.IsCgroup2UnifiedMode() {
		return []string{cgroupRoot}
	}
	mounts, _ := filepath.Glob(cgroupRoot + "/*")
	return mounts
})

func cgroupDirs(cgroup string) []string {
	dirs := make([]string, 0, len(hierarchies()))
	for _, mount := range hierarchies() {
		dirs = append(dirs, filepath.Join(mount, cgroup))
	}
	return dirs
}

func cgroupOf(id string) (cgroups.Manager, error) {
	config := &cgroups.Cgroup{Resources: &cgroups.Resources{}}
	if cgroups.IsCgroup2UnifiedMode() {
		return cgroupv2.NewManager(config, controllerDir("", cgroupPath(id)))
	}
	dirs := map[string]string{}
	for _, controller := range []string{"cpuacct", "memory", "devices"} { // The library lists processes by the last.
		dirs[controller] = controllerDir(controller, cgroupPath(id))
	}
	return cgroupv1.NewManager(config, dirs)
}

// prepareCgroups sees to what runsc takes for granted on version 2.
func prepareCgroups() error {
	if !cgroups.IsCgroup2UnifiedMode() {
		return nil
	}
	if err := vacate(cgroupRoot); err != nil {
		return fmt.Errorf("moving the container's processes out of its root cgroup: %w", err)
	}
	// A runsc that makes the parent takes it for its own, and if it fails removes it under the others.
	return os.MkdirAll(filepath.Join(cgroupRoot, cgroupParent), 0o755)
}

// vacate moves a cgroup's processes to a child. runsc enables controllers from the root down, which
// the kernel allows only in a cgroup that has no process. The host's root is exempt, but not the
// root that a container sees.
func vacate(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); errors.Is(err, fs.ErrNotExist) {
		return nil // Only the host's root lacks it.
	}
	leaf := filepath.Join(dir, "init")
	for range 100 { // A process may fork before it is moved.
		pids, err := cgroups.GetPids(dir)
		if err != nil || len(pids) == 0 {
			return err
		}
		if slices.Contains(pids, 0) {
			return errors.New("one is in another PID namespace")
		}
		if err := os.MkdirAll(leaf, 0o755); err != nil {
			return err
		}
		for _, pid := range pids {
			if err := cgroups.WriteCgroupProc(leaf, pid); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
		}
	}
	return errors.New("some are still there")
}

// forbidSwap makes the memory limit hold on a host with swap. runsc would insist on the kernel's swap
// accounting, which many hosts leave off; here a missing file just means that.
func forbidSwap(id string) {
	file := "memory.swappiness"
	if cgroups.IsCgroup2UnifiedMode() {
		file = "memory.swap.max"
	}
	_ = cgroups.WriteFile(controllerDir("memory", cgroupPath(id)), file, "0")
}

func (s *sandbox) Usage() (runtime.Usage, error) { return UsageOf(s.id) }

// UsageOf measures a sandbox of this machine, gVisor's own use included.
func UsageOf(id string) (runtime.Usage, error) {
	cgroup, err := cgroupOf(id)
	if err != nil {
		return runtime.Usage{}, err
	}
	stats, err := cgroup.Stats(&cgroups.StatsOptions{Controllers: cgroups.CPU | cgroups.Memory})
	if err != nil {
		return runtime.Usage{}, fmt.Errorf("measuring sandbox %s: %w", id, err)
	}
	memory := stats.MemoryStats
	return runtime.Usage{
		CPU:         time.Duration(stats.CpuStats.CpuUsage.TotalUsage),
		MemoryBytes: memory.Usage.Usage - min(memory.Stats["inactive_file"], memory.Usage.Usage),
	}, nil
}

func removeCgroup(id string) error {
	cgroup, err := cgroupOf(id)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(exitTimeout); ; {
		pids, err := cgroup.GetAllPids()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(pids) == 0 {
			break
		}
		if slices.Contains(pids, 0) { // So version 2 lists them, where version 1 leaves them out.
			return errors.New("its processes are in another PID namespace")
		}
		if err := killAll(id, pids, deadline); err != nil {
			return err
		}
	}
	dirs := map[string]string{}
	for _, dir := range cgroupDirs(cgroupPath(id)) {
		dirs[dir] = dir
	}
	return cgroups.RemovePaths(dirs)
}

func killAll(id string, pids []int, deadline time.Time) error {
	if time.Now().After(deadline) {
		return fmt.Errorf("processes %v outlive SIGKILL", pids)
	}
	var killed []*os.File
	for _, pid := range pids {
		if process, err := openMember(id, pid); err == nil {
			defer process.Close()
			kill(process)
			killed = append(killed, process)
		}
	}
	for _, process := range killed {
		if err := errors.Join(process.SetReadDeadline(deadline), awaitExit(process)); err != nil {
			return err
		}
	}
	return nil
}

var expecting sync.Mutex

// ExpectStart implements runtime.Runtime.
//
// On version 1 of cgroups runsc moves itself into the sandbox's, and before the first move in a while
// the kernel waits out an RCU grace period, which is a sixth of a start. Moving this process to where
// it already is begins that wait now. On version 2 nothing is moved, and nothing waits.
func (*Host) ExpectStart() {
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
