package gvisor

import (
	"cmp"
	"os"
	"strconv"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	// kernelBytes is added to a memory limit for gVisor and the agents.
	kernelBytes = 48 << 20

	cpuPeriod = 100_000 // microseconds
	unlimited = -1
)

// Limits bound a sandbox as a whole.
type Limits struct {
	MemoryBytes int64
	// MilliCPU is 0 for no limit.
	MilliCPU int64
	// CPUShares weighs the sandbox against others when CPUs are busy.
	CPUShares uint64
}

// oci is what the sandbox starts with. gVisor takes the size of its machine from that.
func (l Limits) oci() *specs.LinuxResources {
	resources := &specs.LinuxResources{
		Memory: &specs.LinuxMemory{Limit: new(l.MemoryBytes + kernelBytes)},
		CPU:    &specs.LinuxCPU{Shares: new(cmp.Or(l.CPUShares, 2))},
		Pids:   &specs.LinuxPids{Limit: new(int64(hostTasks))},
	}
	if l.MilliCPU > 0 {
		resources.CPU.Period, resources.CPU.Quota = new(uint64(cpuPeriod)), new(l.cpuQuota())
	}
	return resources
}

func (l Limits) cpuQuota() int64 {
	const least = 1000 // The kernel's.
	return max(l.MilliCPU*cpuPeriod/1000, least)
}

// cgroupBytes is the limit at which the host kills the whole sandbox. A kernel that enforces the
// limit itself needs room above it: for what is taken before it acts, for its garbage, and for the
// host's page tables and tasks. What a capture has left in use is never taken away.
func (l Limits) cgroupBytes(format Format, inUse int64) int64 {
	limit := l.MemoryBytes + kernelBytes
	if format >= formatGuarded {
		limit = 2*limit + 1<<30
	}
	if inUse+kernelBytes > limit {
		return inUse + kernelBytes
	}
	return limit
}

// Limit holds a sandbox to its limits, after a restore or LiftLimits.
func (s *Sandbox) Limit(limits Limits, format Format) error {
	inUse, err := unreclaimable(cgroupPath(s.id))
	if err != nil {
		return goneIfMissing(err)
	}
	return limits.set(s.id, limits.cgroupBytes(format, inUse), limits.cpuQuota())
}

// LiftLimits is for a capture, which is not the workload's doing and so must not count against it.
func (s *Sandbox) LiftLimits(limits Limits) error { return limits.set(s.id, unlimited, unlimited) }

// liftLimitsOnceRead does the same for a restore, as soon as runsc has passed the limits on to the
// sandbox's kernel, which it has by the time it writes the pid file.
func liftLimitsOnceRead(id string, limits Limits) (wait func()) {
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
		_ = limits.set(id, unlimited, unlimited) // It fails only if the restore has.
	}()
	return func() { close(started); <-lifted }
}

// set writes those limits to the sandbox's cgroup that l has.
func (l Limits) set(id string, memoryBytes, cpuQuota int64) error {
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
	return write("cpu", cpuFile, cpuQuota)
}
