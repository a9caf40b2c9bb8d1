package oom

import (
	"sync"
	"sync/atomic"
	"time"
)

// stall keeps tasks from taking more memory for as long as anyone holds it.
type stall struct {
	// over is nil unless there is a holder, and is closed when the last has let go.
	over atomic.Pointer[chan struct{}]

	mu      sync.Mutex
	holders int
}

func (s *stall) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders++; s.holders == 1 {
		s.over.Store(new(make(chan struct{})))
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.holders--; s.holders == 0 {
			close(*s.over.Swap(nil))
		}
	}
}

// Stalled returns nil, or a channel that a task must wait for before it takes more memory.
func (g *Guard) Stalled() <-chan struct{} {
	if g != nil {
		if over := g.stall.over.Load(); over != nil {
			return *over
		}
	}
	return nil
}

// Task is a task in a system call.
type Task interface {
	Killed() bool
	UninterruptibleSleepStart()
	UninterruptibleSleepFinish()
}

// Proceed waits out a stall between two pieces of a system call, and is false if the task has been
// killed. Other signals wait, as they would for the call in one piece.
func (g *Guard) Proceed(task Task) bool {
	for over := g.Stalled(); over != nil && !task.Killed(); over = g.Stalled() {
		task.UninterruptibleSleepStart()
		select {
		case <-over:
		case <-time.After(5 * time.Millisecond):
		}
		task.UninterruptibleSleepFinish()
	}
	return !task.Killed()
}
