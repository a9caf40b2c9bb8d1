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
)

// Pool is memory that all of a machine's sandboxes draw on. When it is empty, the host kills one.
type Pool struct {
	Bytes, FreeBytes int64
	// Machine is true of the machine's own memory, and false of a cgroup's limit.
	Machine bool
}

// Pools returns the machine's memory, and those of the cgroups above the sandboxes that have a
// limit: the Total, and a container that the node runs in.
func Pools() ([]Pool, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	machine, err := proc.Meminfo()
	if err != nil {
		return nil, err
	}
	pools := []Pool{{Bytes: int64(*machine.MemTotalBytes), FreeBytes: int64(*machine.MemAvailableBytes + *machine.SwapFreeBytes), Machine: true}}
	for _, cgroup := range []string{cgroupParent, "/"} {
		limit, err := fscommon.GetCgroupParamUint(controllerDir("memory", cgroup), memoryLimitFile())
		var inUse int64
		if err == nil && limit < *machine.MemTotalBytes {
			if inUse, err = unreclaimable(cgroup); err == nil {
				pools = append(pools, Pool{Bytes: int64(limit), FreeBytes: int64(limit) - inUse})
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

// MemoryBytes returns the sandbox's memory that the host cannot take back.
func (s *Sandbox) MemoryBytes() (int64, error) { return unreclaimable(cgroupPath(s.id)) }

// StallMemory keeps the sandbox from taking more memory for a while.
func (s *Sandbox) StallMemory(ctx context.Context, d time.Duration) error {
	return s.call(ctx, "StallMemory", d)
}

// Candidates are the processes that may be killed.
type Candidates struct {
	LeastBytes int64
	// Essential includes the containers' own commands, whose end may be that of the sandbox.
	Essential bool
}

// KillLargest kills the largest of the candidates, and returns once its memory is free. It fails if
// there is none.
func (s *Sandbox) KillLargest(ctx context.Context, candidates Candidates) error {
	return s.call(ctx, "KillLargest", candidates)
}
