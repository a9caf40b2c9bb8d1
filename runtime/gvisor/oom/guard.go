// Package oom holds a sandbox to its memory limit from inside its kernel, by killing the largest
// process. The host could only kill the sandbox as a whole, and its files with it.
//
// Pages are committed without the kernel's knowledge, so use is measured at each tick of the CPU
// clock, which stands still in an idle sandbox. Past the limit, every task stalls until enough has
// been freed. System calls that can commit a lot work in pieces, and stall between them.
package oom

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// PieceBytes is the most that a system call commits between two stalls. It is more than any pipe
	// or socket takes at once, so that no message is split.
	PieceBytes = 8 * mib

	// recheckBytes is how far a sandbox grows before the guard, having killed nothing, looks again.
	recheckBytes = 4 * mib

	// freeTimeout bounds the wait for memory that is on its way back, and runTimeout that for system
	// calls to end. Both start again whenever use falls.
	freeTimeout = 10 * time.Second
	runTimeout  = time.Second
)

// Kernel is what the guard needs of gVisor. The first process of a container is never stalled,
// waited for or listed.
type Kernel interface {
	// Usage is quick and takes no lock.
	Usage() Usage
	// Interrupt makes the tasks that are running application code look for a stall.
	Interrupt()
	// Paused reports whether the tasks are stopped, so that none could exit.
	Paused() bool
	// Releasing reports whether pages that nothing uses have yet to go back to the host.
	Releasing() bool
	// Activity reports whether any task is on its way out, and whether any is running.
	Activity() (dying, running bool)
	// WithProcesses calls f, which may kill them.
	WithProcesses(f func([]Process))
	CollectGarbage()
	SetGCPercent(int)
}

// Guard enforces one sandbox's limit. The methods of a nil Guard that tasks call do nothing.
type Guard struct {
	kernel Kernel
	limit  int64
	// reason names the limit as the user set it.
	reason string
	stall  stall

	// estimate is the charge when it was last measured, and what files have been granted since.
	estimate atomic.Int64
	// tolerated is a charge above the limit for which nothing was killed, or else 0.
	tolerated atomic.Int64

	// nodeShortUntil is when files may grow again, in Unix nanoseconds, after the node has stalled the sandbox.
	nodeShortUntil atomic.Int64

	// enforcing is held to kill, to tune the collector and to save the kernel.
	enforcing sync.Mutex
	gcPercent int

	// Each has its own pace, so that a write that was refused never makes a kill rest on an old figure.
	forKills, forFiles collector
}

var current atomic.Pointer[Guard]

// Current returns the guard of this process's kernel, or nil before it has one.
func Current() *Guard { return current.Load() }

// Install makes g the Current guard.
func (g *Guard) Install() { current.Store(g) }

// NewGuard returns a guard that lets a sandbox take limit bytes, of which workloadLimit are the
// user's and the rest is an allowance for the kernel.
func NewGuard(kernel Kernel, limit, workloadLimit int64) *Guard {
	return &Guard{kernel: kernel, limit: limit, gcPercent: 100, reason: fmt.Sprintf("the sandbox's memory limit is %d MiB", workloadLimit/mib)}
}

// Check measures the sandbox, and starts to enforce its limit if need be. It does not block.
func (g *Guard) Check() {
	if g == nil || !g.enforcing.TryLock() {
		return
	}
	usage := g.kernel.Usage()
	charge := usage.charge(g.limit)
	g.estimate.Store(charge)
	g.setGCPercent(gcPercent(usage, g.limit))
	if charge <= g.limit {
		g.tolerated.Store(0)
	} else if charge > g.tolerated.Load()+recheckBytes {
		release := g.stallTasks()
		go func() {
			defer g.enforcing.Unlock()
			defer release()
			g.enforce()
		}()
		return
	}
	g.enforcing.Unlock()
}

// Suspend stops enforcing while the kernel is saved, which takes memory that is not the workload's.
func (g *Guard) Suspend() (resume func()) {
	if g == nil {
		return func() {}
	}
	g.enforcing.Lock()
	g.setGCPercent(100)
	return func() {
		g.expectGarbage()
		g.enforcing.Unlock()
	}
}

func (g *Guard) stallTasks() (release func()) {
	release = g.stall.hold()
	g.kernel.Interrupt()
	return release
}

func (g *Guard) enforce() {
	for killed := true; killed; {
		g.settle(g.limit)
		charge := g.measure(g.limit, &g.forKills)
		if charge <= g.limit {
			g.tolerated.Store(0)
			return
		}
		killed = false
		g.kernel.WithProcesses(func(processes []Process) {
			// Measured again, since a process that has just ended is in the first figure only.
			charge = g.kernel.Usage().charge(g.limit)
			if victim, found := largest(processes, g.limit); found && mustKill(charge, g.limit, processes) {
				g.kill(victim, g.reason)
				killed = true
			} else {
				g.tolerated.Store(charge)
			}
		})
	}
}

func (g *Guard) kill(victim Process, reason string) {
	victim.Kill(fmt.Sprintf("it held %d MiB, and %s", victim.bytes()/mib, reason))
	if victim.Heap > recheckBytes {
		g.expectGarbage()
	}
}

// settle waits until the charge is within target, or will fall no further. Until then, memory that
// belongs to no process any more would be blamed on those that are left.
func (g *Guard) settle(target int64) {
	lowest, since := g.kernel.Usage().charge(g.limit), time.Now()
	for lowest > target {
		dying, running := g.kernel.Activity()
		freeing := dying || g.kernel.Releasing()
		if waited := time.Since(since); (!freeing || waited > freeTimeout) && (!running || waited > runTimeout) {
			return
		}
		time.Sleep(time.Millisecond)
		switch charge := g.kernel.Usage().charge(g.limit); {
		case charge < lowest:
			lowest, since = charge, time.Now()
		case charge > lowest+reserveBytes && !freeing: // A system call that does not stall is taking more.
			return
		}
	}
}
