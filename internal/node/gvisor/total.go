package gvisor

import (
	"path/filepath"
	"strconv"

	"github.com/opencontainers/cgroups"
)

// Total bounds all of a machine's sandboxes together, whose own limits may add up to more than it
// has. The zero value bounds nothing.
type Total struct {
	MemoryBytes, Tasks int64
}

// hold sets the limits of the cgroup above the sandboxes. It is for each start, since another node
// of this machine removes that cgroup if it finds it empty. The kernel refuses a memory limit below
// what is in use, and a later start then sets it.
func (t Total) hold() {
	if t == (Total{}) {
		return
	}
	memory, tasks := strconv.FormatInt(t.MemoryBytes, 10), strconv.FormatInt(t.Tasks, 10)
	if cgroups.IsCgroup2UnifiedMode() {
		_ = cgroups.WriteFile(filepath.Join(cgroupRoot, cgroupParent), "memory.max", memory)
		_ = cgroups.WriteFile(filepath.Join(cgroupRoot, cgroupParent), "pids.max", tasks)
	} else {
		_ = cgroups.WriteFile(filepath.Join(cgroupRoot, "memory", cgroupParent), "memory.limit_in_bytes", memory)
		_ = cgroups.WriteFile(filepath.Join(cgroupRoot, "pids", cgroupParent), "pids.max", tasks)
	}
}
