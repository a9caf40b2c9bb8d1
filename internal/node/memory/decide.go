package memory

import (
	"cmp"
	"math"
	"slices"
	"time"

	"paddock.dev/paddock/internal/node/runtime"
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

// room is how much more the sandboxes may take. It is below zero once they are into the margin of any
// pool, which is for what they take before the guard has acted.
type room struct {
	// Past growing, only a sandbox that grows loses a process. Past all, any may. They differ for the
	// machine's own memory, which other programs have a right to fill.
	growing, all int64
}

func roomIn(pools []runtime.Pool) room {
	r := room{math.MaxInt64, math.MaxInt64}
	for _, p := range pools {
		early := min(512*mib+p.Bytes/32, p.Bytes/4)
		late := early
		if p.Machine {
			early = min(512*mib, p.Bytes/16)
			late = early / 4
		}
		r = room{min(r.growing, p.FreeBytes-early), min(r.all, p.FreeBytes-late)}
	}
	return r
}

// interval is the time in which every CPU together could not use up the room.
func interval(left int64, cpus int) time.Duration {
	seconds := min(float64(left)/float64(cpus*cpuRate), maxInterval.Seconds())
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
	candidates runtime.Candidates
}

// attempts lists what to try until a process has been killed. The sandbox that is furthest above its
// request goes first, as under a kubelet. Small processes are killed only where memory is still
// being taken, and a container's own command only when nothing else is left.
func attempts(holders []holder, left room) (all []attempt) {
	holders = slices.SortedStableFunc(slices.Values(holders), func(a, b holder) int {
		return cmp.Compare(b.bytes-b.RequestBytes, a.bytes-a.RequestBytes)
	})
	for _, essential := range []bool{false, true} {
		if essential && left.all >= 0 {
			break
		}
		for _, h := range holders {
			if h.bytes >= worthKilling && (h.grew || left.all < 0) {
				all = append(all, attempt{h.Sandbox, runtime.Candidates{LeastBytes: worthKilling, Essential: essential}})
			}
		}
		for _, h := range holders {
			if h.grew && left.all < 0 {
				all = append(all, attempt{h.Sandbox, runtime.Candidates{Essential: essential}})
			}
		}
	}
	return all
}
