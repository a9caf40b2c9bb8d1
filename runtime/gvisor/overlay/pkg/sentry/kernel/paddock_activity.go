package kernel

import (
	"sync/atomic"
	"time"
)

// A workload that has finished no system call and used little CPU since a capture would do the same
// again after a restore, so it needs no other. A container's first process is left out: it is the agent,
// whose Go runtime never rests, and the node knows when it is called.

// idleCPU is more than restarting the calls that a capture has interrupted is ever charged.
const idleCPU = 100 * time.Millisecond

var (
	finishedCall atomic.Bool
	// cpuAtReset is zero after a restore, so that a restored workload gets one capture of its own.
	cpuAtReset atomic.Int64
)

func (t *Task) noteActivity() {
	if !finishedCall.Load() && !t.tg.containerInit {
		finishedCall.Store(true)
	}
}

// ResetActivity needs the kernel paused.
func (k *Kernel) ResetActivity() {
	finishedCall.Store(false)
	cpuAtReset.Store(int64(k.workloadCPU()))
}

// HasActivity reports whether the workload has done anything since ResetActivity.
func (k *Kernel) HasActivity() bool {
	return finishedCall.Load() || (k.workloadCPU()-time.Duration(cpuAtReset.Load())).Abs() > idleCPU
}

// workloadCPU also counts idleCPU for each process, so that one which is killed makes a difference.
func (k *Kernel) workloadCPU() (total time.Duration) {
	for _, tg := range k.tasks.Root.ThreadGroups() {
		if !tg.containerInit {
			used := tg.CPUStats()
			total += used.UserTime + used.SysTime + 2*idleCPU
		}
	}
	return total
}
