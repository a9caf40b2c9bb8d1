package gvisor

import (
	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"
)

// ReachedMemoryLimit is false if a sandbox has never run into its own limit, so that what killed it
// was the Total, or the machine. In doubt it is true.
func ReachedMemoryLimit(id string) bool { return reachedMemoryLimit(cgroupPath(id)) }

func reachedMemoryLimit(cgroup string) bool {
	if cgroups.IsCgroup2UnifiedMode() {
		times, err := fscommon.GetValueByKey(controllerDir("memory", cgroup), "memory.events", "oom")
		return err != nil || times > 0
	}
	// Version 1 also counts the times that dropping the file cache made room.
	times, err := fscommon.GetCgroupParamUint(controllerDir("memory", cgroup), "memory.failcnt")
	return err != nil || times > 0
}
