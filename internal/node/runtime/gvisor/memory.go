package gvisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"
	"github.com/prometheus/procfs"

	"paddock.dev/paddock/internal/node/runtime"
)

// Pools returns the machine's memory, and those of the cgroups above the sandboxes that have a
// limit: the Total, and a container that the node runs in.
func Pools() ([]runtime.Pool, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	machine, err := proc.Meminfo()
	if err != nil {
		return nil, err
	}
	pools := []runtime.Pool{{Bytes: int64(*machine.MemTotalBytes), FreeBytes: int64(*machine.MemAvailableBytes + *machine.SwapFreeBytes), Machine: true}}
	for _, cgroup := range []string{cgroupParent, "/"} {
		limit, err := fscommon.GetCgroupParamUint(controllerDir("memory", cgroup), memoryLimitFile())
		var inUse int64
		if err == nil && limit < *machine.MemTotalBytes {
			if inUse, err = unreclaimable(cgroup); err == nil {
				pools = append(pools, runtime.Pool{Bytes: int64(limit), FreeBytes: int64(limit) - inUse})
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return pools, nil
}

func memoryLimitFile() string {
	if cgroups.IsCgroup2UnifiedMode() {
		return "memory.max"
	}
	return "memory.limit_in_bytes"
}

// unreclaimable returns a cgroup's memory but for the file cache, which the host drops before it kills.
func unreclaimable(cgroup string) (int64, error) {
	dir, usageFile, prefix := controllerDir("memory", cgroup), "memory.usage_in_bytes", "total_"
	if cgroups.IsCgroup2UnifiedMode() {
		usageFile, prefix = "memory.current", ""
	}
	usage, err := fscommon.GetCgroupParamUint(dir, usageFile)
	if err != nil {
		return 0, err
	}
	stats, err := cgroups.ReadFile(dir, "memory.stat")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(stats) {
		key, bytes, err := fscommon.ParseKeyValue(strings.TrimSpace(line))
		if err != nil {
			return 0, fmt.Errorf("reading the memory of cgroup %s: %w", cgroup, err)
		}
		if key == prefix+"active_file" || key == prefix+"inactive_file" || key == "slab_reclaimable" {
			usage -= min(bytes, usage)
		}
	}
	return int64(min(usage, math.MaxInt64)), nil
}

func (s *sandbox) MemoryBytes() (int64, error) { return unreclaimable(cgroupPath(s.id)) }

func (s *sandbox) StallMemory(ctx context.Context, d time.Duration) error {
	return s.call(ctx, "StallMemory", d)
}

func (s *sandbox) KillLargest(ctx context.Context, candidates runtime.Candidates) error {
	return s.call(ctx, "KillLargest", candidates)
}

func (s *sandbox) OutOfMemory() error { return outOfMemory(s.id, s.limits) }

func outOfMemory(id string, limits runtime.Limits) error {
	var kills uint64
	if cgroup, err := cgroupOf(id); err == nil {
		kills, _ = cgroup.OOMKillCount() // A cgroup that is gone has nothing to report.
	}
	if kills == 0 {
		return nil
	}
	if !reachedMemoryLimit(cgroupPath(id)) {
		return fmt.Errorf("%w: it was within its own limit, but its node had no more to give", runtime.ErrOutOfMemory)
	}
	return fmt.Errorf("%w: its limit is %d MiB", runtime.ErrOutOfMemory, limits.MemoryBytes>>20)
}

// reachedMemoryLimit is false if a cgroup has never run into its own limit, so that what killed it
// was the Total, or the machine. In doubt it is true.
func reachedMemoryLimit(cgroup string) bool {
	if cgroups.IsCgroup2UnifiedMode() {
		times, err := fscommon.GetValueByKey(controllerDir("memory", cgroup), "memory.events", "oom")
		return err != nil || times > 0
	}
	// Version 1 also counts the times that dropping the file cache made room.
	times, err := fscommon.GetCgroupParamUint(controllerDir("memory", cgroup), "memory.failcnt")
	return err != nil || times > 0
}
