package gvisor

import (
	"os"
	"strconv"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"
)

// Total bounds all of a machine's sandboxes together, whose own limits may add up to more than it
// has. The zero value bounds nothing.
type Total struct {
	MemoryBytes, Tasks int64
}

// hold sets the limits of the cgroup above the sandboxes. It is for each start, since another node
// of this machine removes that cgroup if it finds it empty. A memory limit below what is in use is
// left to a later start: version 1 refuses it, and version 2 would kill sandboxes to meet it.
func (t Total) hold() {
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
