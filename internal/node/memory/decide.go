package memory

import (
	"cmp"
	"math"
	"slices"
	"time"

	"paddock.dev/paddock/internal/node/gvisor"
)

const (
	mib = 1 << 20

	// worthKilling is the least that a process must hold to be killed for another sandbox's growth.
	worthKilling = 16 * mib
	// growth is how much more in use than before shows that something is still taking memory.
	growth = 4 * mib

	// cpuRate is more than one CPU commits in a second.
	cpuRate = 4 << 30

	minInterval = 10 * time.Millisecond
	maxInterval = time.Second
)

// room returns how much more the sandboxes may take, which is below zero once they are into the
// margin of any pool. The margin is for what they take before the guard has acted. The machine's is
// the smaller, since others have a right to fill it.
func room(pools []gvisor.Pool) int64 {
	least := int64(math.MaxInt64)
	for _, p := range pools {
		margin := min(512*mib+p.Bytes/32, p.Bytes/4)
		if p.Machine {
			margin = min(512*mib, p.Bytes/16)
		}
		least = min(least, p.FreeBytes-margin)
	}
	return least
}

// interval is the time in which every CPU together could not use up the room.
func interval(room int64, cpus int) time.Duration {
	seconds := min(float64(room)/float64(cpus*cpuRate), maxInterval.Seconds())
	return max(time.Duration(seconds*float64(time.Second)), minInterval)
}

// holder is a sandbox as it was last measured.
type holder struct {
	Sandbox
	bytes int64
	grew  bool
}

// attempt asks a sandbox to kill the largest of some candidates.
type attempt struct {
	Sandbox
	candidates gvisor.Candidates
}

// attempts lists what to try until a process has been killed. The sandbox that is furthest above its
// request goes first, as under a kubelet. Small processes are killed only where memory is still
// being taken, and a container's own command only when nothing else is left.
func attempts(holders []holder) (all []attempt) {
	holders = slices.SortedStableFunc(slices.Values(holders), func(a, b holder) int {
		return cmp.Compare(b.bytes-b.RequestBytes, a.bytes-a.RequestBytes)
	})
	for _, essential := range []bool{false, true} {
		for _, h := range holders {
			if h.bytes >= worthKilling {
				all = append(all, attempt{h.Sandbox, gvisor.Candidates{LeastBytes: worthKilling, Essential: essential}})
			}
		}
		for _, h := range holders {
			if h.grew {
				all = append(all, attempt{h.Sandbox, gvisor.Candidates{Essential: essential}})
			}
		}
	}
	return all
}
