package oom

import (
	"cmp"
	"time"
)

const (
	mib = 1 << 20

	// reserveBytes is the part of the limit that files may not take, so that commands can still run.
	reserveBytes = 32 * mib

	// smallHeapBytes is a heap of the kernel's that is not worth collecting early.
	smallHeapBytes = 32 * mib

	// burstTime is the age up to which a command's processes count as one.
	burstTime = 30 * time.Second
)

// Usage is what a sandbox holds of its host's memory.
type Usage struct {
	// Pages are those of processes, and of files in memory.
	Pages int64
	// Heap is the kernel's own, as of its last garbage collection: inodes, pipes, sockets and so on.
	Heap int64
	// PageTables is an estimate of the host's.
	PageTables int64
}

// charge is what counts against a limit. The estimate of page tables is far too high for a large
// file of which little is read, so it counts only once it is out of all proportion.
func (u Usage) charge(limit int64) int64 {
	return u.Pages + u.Heap + max(u.PageTables-limit/2, 0)
}

// Process is a process that may be killed.
type Process struct {
	// Command is the same for the processes that one command has started.
	Command int
	Age     time.Duration
	// Essential is true of a container's own command, whose end may be that of the sandbox.
	Essential bool
	// Usage has its share of what it holds with others.
	Usage
	// Inexact is true if Pages is all that it has mapped, of which it may have touched little.
	Inexact bool
	// Adjustment is its oom_score_adj, in thousandths of the limit.
	Adjustment int32
	// Dying is true if it will give its memory back with no further help.
	Dying bool
	// Kill ends it, and gives the reason in the kernel's log.
	Kill func(reason string)
}

func (p Process) bytes() int64 { return p.Pages + p.Heap + p.PageTables }

// BoundInexact charges a process that could not be measured with no more than those of the
// sandbox's pages that the others do not account for.
func BoundInexact(processes []Process, pages int64) {
	for _, p := range processes {
		if !p.Inexact {
			pages -= p.Pages
		}
	}
	for i, p := range processes {
		if p.Inexact {
			processes[i].Pages = min(p.Pages, max(pages, 0))
		}
	}
}

// largest returns the process that Linux would kill, with two exceptions. New processes of one
// command are weighed together, or "make -j" would cost a bystander its life before any of its own.
// And an essential process goes last, since the others would go with it.
func largest(processes []Process, limit int64) (victim Process, found bool) {
	inBurst := func(p Process) bool { return p.Age < burstTime && !p.Dying && !p.Essential }
	bursts := map[int]int64{}
	for _, p := range processes {
		if inBurst(p) {
			bursts[p.Command] += p.bytes()
		}
	}
	score := func(p Process) int64 {
		bytes := p.bytes()
		if inBurst(p) {
			bytes = bursts[p.Command]
		}
		return bytes + int64(p.Adjustment)*(limit/1000)
	}
	goesBefore := func(a, b Process) bool {
		if a.Essential != b.Essential {
			return b.Essential
		}
		return cmp.Or(cmp.Compare(score(a), score(b)), cmp.Compare(a.bytes(), b.bytes()), cmp.Compare(b.Age, a.Age)) > 0
	}
	for _, p := range processes {
		if !p.Dying && (!found || goesBefore(p, victim)) {
			victim, found = p, true
		}
	}
	return victim, found
}

// mustKill reports whether a process has to go. If processes hold little, then files or shared
// memory have filled the sandbox, and the commands that could remove them are let run.
func mustKill(charge, limit int64, processes []Process) bool {
	var living int64
	for _, p := range processes {
		if p.Dying {
			charge -= p.bytes()
		} else {
			living += p.bytes()
		}
	}
	excess := charge - limit
	return excess > 0 && (living > reserveBytes || excess > max(2*reserveBytes, limit/4))
}

// hasRoom reports whether files may grow, which no kill would undo. Those that hold less than their
// share always may: a process that is about to be killed must not make another's write fail.
func hasRoom(charge, limit, held, share int64) bool {
	return charge <= limit-reserveBytes || held <= share
}

// gcPercent has the kernel's garbage collected before it outgrows the room that is left, since only
// a collection shows how much of the heap is live. It moves in steps, as a change stops the world.
func gcPercent(usage Usage, limit int64) int {
	if usage.Heap <= smallHeapBytes {
		return 100
	}
	return int(min(max((limit-usage.charge(limit))*10/usage.Heap, 1), 10)) * 10
}
