package gvisor

import (
	"cmp"
	"os"
	"strconv"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"
	"github.com/opencontainers/runtime-spec/specs-go"

	"paddock.dev/paddock/internal/node/runtime"
)

const (
	// kernelBytes is added to a memory limit for gVisor and the agents.
	kernelBytes = 48 << 20

	cpuPeriod = 100_000 // microseconds
	unlimited = -1
)

// ociResources is what the sandbox starts with. gVisor takes the size of its machine from that.
func ociResources(l runtime.Limits) *specs.LinuxResources {
	resources := &specs.LinuxResources{
		Memory: &specs.LinuxMemory{Limit: new(l.MemoryBytes + kernelBytes)},
		CPU:    &specs.LinuxCPU{Shares: new(cmp.Or(l.CPUShares, 2))},
		Pids:   &specs.LinuxPids{Limit: new(int64(hostTasks))},
	}
	if l.MilliCPU > 0 {
		resources.CPU.Period, resources.CPU.Quota = new(uint64(cpuPeriod)), new(cpuQuota(l))
	}
	return resources
}

func cpuQuota(l runtime.Limits) int64 {
	const least = 1000 // The kernel's.
	return max(l.MilliCPU*cpuPeriod/1000, least)
}

// cgroupBytes is the limit at which the host kills the whole sandbox. A kernel that enforces the
// limit itself needs room above it: for what is taken before it acts, for its garbage, and for the
// host's page tables and tasks. What a capture has left in use is never taken away.
func cgroupBytes(l runtime.Limits, format Format, inUse int64) int64 {
	limit := l.MemoryBytes + kernelBytes
	if format >= formatGuarded {
		limit = 2*limit + 1<<30
	}
	if inUse+kernelBytes > limit {
		return inUse + kernelBytes
	}
	return limit
}

func (s *sandbox) Limit() error {
	inUse, err := unreclaimable(cgroupPath(s.id))
	if err != nil {
		return goneIfMissing(err)
	}
	return setLimits(s.id, s.limits, cgroupBytes(s.limits, s.format, inUse), cpuQuota(s.limits))
}

// liftLimitsOnceRead lifts the limits for a restore, as soon as runsc has passed them on to the
// sandbox's kernel, which it has by the time it writes the pid file.
func liftLimitsOnceRead(id string, limits runtime.Limits) (wait func()) {
	started, lifted := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(lifted)
		for waiting := true; waiting; {
			select {
			case <-started:
				waiting = false
			case <-time.After(5 * time.Millisecond):
				_, err := os.Stat(pidFile(id))
				waiting = err != nil
			}
		}
		_ = setLimits(id, limits, unlimited, unlimited) // It fails only if the restore has.
	}()
	return func() { close(started); <-lifted }
}

// setLimits writes those limits to the sandbox's cgroup that l has.
func setLimits(id string, l runtime.Limits, memoryBytes, quota int64) error {
	cpuFile, none := "cpu.cfs_quota_us", "-1"
	if cgroups.IsCgroup2UnifiedMode() {
		cpuFile, none = "cpu.max", "max"
	}
	write := func(controller, file string, limit int64) error {
		text := strconv.FormatInt(limit, 10)
		if limit == unlimited {
			text = none
		}
		return goneIfMissing(cgroups.WriteFile(controllerDir(controller, cgroupPath(id)), file, text))
	}
	if err := write("memory", memoryLimitFile(), memoryBytes); err != nil || l.MilliCPU == 0 {
		return err
	}
	return write("cpu", cpuFile, quota)
}

// Total bounds all of a machine's sandboxes together, whose own limits may add up to more than it
// has. The zero value bounds nothing.
type Total struct {
	MemoryBytes, Tasks int64
}

// apply sets the limits of the cgroup above the sandboxes. It is for each start, since another node
// of this machine removes that cgroup if it finds it empty. A memory limit below what is in use is
// left to a later start: version 1 refuses it, and version 2 would kill sandboxes to meet it.
func (t Total) apply() {
	if t == (Total{}) {
		return
	}
	_ = cgroups.WriteFile(controllerDir("pids", cgroupParent), "pids.max", strconv.FormatInt(t.Tasks, 10))
	dir := controllerDir("memory", cgroupParent)
	if limit, _ := fscommon.GetCgroupParamUint(dir, memoryLimitFile()); limit == uint64(t.MemoryBytes-t.MemoryBytes%int64(os.Getpagesize())) {
		return
	}
	if inUse, err := unreclaimable(cgroupParent); err == nil && inUse < t.MemoryBytes {
		_ = cgroups.WriteFile(dir, memoryLimitFile(), strconv.FormatInt(t.MemoryBytes, 10))
	}
}
