package oom

import (
	"errors"
	"slices"
	"time"
)

// These are for a node whose sandboxes together have run it out of memory.

// StallFor stalls the sandbox for a while. For a second longer, files that hold much memory get no more.
func (g *Guard) StallFor(d time.Duration) {
	g.nodeShortUntil.Store(time.Now().Add(d + time.Second).UnixNano())
	time.AfterFunc(d, g.stallTasks())
}

func (g *Guard) nodeIsShort() bool { return time.Now().UnixNano() < g.nodeShortUntil.Load() }

// Candidates are the processes that a node lets be killed.
type Candidates struct {
	LeastBytes int64
	Essential  bool
}

func (c Candidates) excludes(p Process) bool {
	return p.bytes() < c.LeastBytes || p.Essential && !c.Essential
}

// KillLargest kills the largest of the candidates, and waits until its memory is free.
func (g *Guard) KillLargest(candidates Candidates) error {
	for began := time.Now(); !g.enforcing.TryLock(); time.Sleep(time.Millisecond) {
		if time.Since(began) > 2*runTimeout {
			return errors.New("the sandbox is being saved, or is over its own limit")
		}
	}
	defer g.enforcing.Unlock()
	defer g.stallTasks()()
	var found bool
	g.settle(0)
	g.kernel.WithProcesses(func(processes []Process) {
		if g.kernel.Paused() {
			return
		}
		var victim Process
		if victim, found = largest(slices.DeleteFunc(processes, candidates.excludes), g.limit); found {
			g.kill(victim, "the node has run out of memory, although "+g.reason)
		}
	})
	if !found {
		return errors.New("the sandbox is paused, or has no such process")
	}
	g.settle(0)
	return nil
}
