package spawn

import (
	"errors"
	"syscall"
	"time"
)

// Child is a started process.
type Child struct {
	PID int

	spawner *Spawner
	started time.Duration
	done    chan struct{}
	// status is set before done is closed.
	status syscall.WaitStatus
	// oomKills reads the kernel's log once, for the first caller that asks.
	oomKills func() string
}

// Done is closed once the process has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Ended reports whether the process has ended.
func (c *Child) Ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Wait returns how the process ended.
func (c *Child) Wait() syscall.WaitStatus {
	<-c.done
	return c.status
}

// ExitCode waits for the process and returns its code as a shell reports it.
func (c *Child) ExitCode() int {
	if status := c.Wait(); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return c.status.ExitStatus()
}

// reap collects every status that is ready. The caller holds s.mu.
func (s *Spawner) reap() {
	var childless bool
	if s.isInit {
		childless = errors.Is(s.collect(-1), syscall.ECHILD)
	} else {
		// Other children belong to whatever else shares this process.
		for pid := range s.children {
			_ = s.collect(pid)
		}
		childless = len(s.children) == 0
	}
	if childless && s.childless != nil {
		close(s.childless)
		s.childless = nil
	}
}

// collect waits, without blocking, for the ended processes that target selects.
func (s *Spawner) collect(target int) error {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(target, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return err
		}
		if child, ok := s.children[pid]; ok {
			delete(s.children, pid)
			child.status = status
			close(child.done)
		}
	}
}
