package spawn

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killTimeout bounds the wait for killed processes, since the agent may lack the right to kill some.
const killTimeout = 2 * time.Second

// Signal signals the process alone, unless it has ended.
func (c *Child) Signal(sig syscall.Signal) error {
	c.spawner.mu.Lock()
	defer c.spawner.mu.Unlock()
	if c.spawner.children[c.PID] != c {
		return nil
	}
	if err := syscall.Kill(c.PID, sig); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// Kill kills the process and all that it has started, in whatever group or session, and waits until
// they have ended. It does nothing if the process has ended already. It spares daemons, which have
// left both their session and their parent. A terminal's background jobs get SIGHUP, as they would
// if it were closed, so nohup protects them.
func (c *Child) Kill() error {
	if c.Ended() {
		return nil
	}
	sessions := map[int]bool{c.PID: true}
	table, err := readProcessTable()
	targets, jobs := table.within(sessions).splitAtTerminal(c.PID)
	killed := targets.groups(c.PID)
	signalGroups(killed, syscall.SIGKILL)
	signalGroups(jobs.groups(), syscall.SIGHUP)
	signalGroups(jobs.groups(), syscall.SIGCONT) // A stopped job acts on no signal.

	// No event tells of the end of a grandchild, and one may fork between the listing and the signal.
	for deadline := time.Now().Add(killTimeout); err == nil; time.Sleep(time.Millisecond) {
		table, err = readProcessTable()
		left := slices.DeleteFunc(table.within(sessions), func(p procStat) bool {
			return p.exiting || len(jobs) > 0 && !slices.Contains(killed, p.group)
		})
		if len(left) == 0 {
			break
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%d of its processes did not end, such as process %d", len(left), left[0].pid)
		}
		signalGroups(left.groups(), syscall.SIGKILL)
	}
	return err
}

// Terminate sends SIGTERM to the processes that Kill would kill, and does not wait.
func (c *Child) Terminate() error {
	if c.Ended() {
		return nil
	}
	table, err := readProcessTable()
	targets, _ := table.within(map[int]bool{c.PID: true}).splitAtTerminal(c.PID)
	signalGroups(targets.groups(c.PID), syscall.SIGTERM)
	return err
}

// Interrupt sends SIGINT to the process's group, and to the groups that it has started since PIDs
// returned earlier.
func (c *Child) Interrupt(earlier []int) error {
	if c.Ended() {
		return nil
	}
	table, err := readProcessTable()
	targets := table.withoutGroupsOf(earlier, c.PID).within(map[int]bool{c.PID: true})
	signalGroups(targets.groups(c.PID), syscall.SIGINT)
	return err
}

// KillAll kills every other process of the container, and waits until they have gone and their
// ports and locks are free. Outside a container it kills only the groups of its children.
func (s *Spawner) KillAll() {
	s.mu.Lock()
	if s.isInit {
		_ = syscall.Kill(-1, syscall.SIGKILL) // It fails only if there is nothing it may kill.
	} else {
		for pid := range s.children {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
	}
	if s.childless == nil {
		s.childless = make(chan struct{})
	}
	gone := s.childless
	s.reap()
	s.mu.Unlock()

	select {
	case <-gone:
	case <-time.After(killTimeout):
	}
}

// KillAllBut kills every other process of the container that is not in the session of spared, which
// may be nil, and waits until they have gone.
func (s *Spawner) KillAllBut(spared *Child) error {
	if !s.isInit {
		return errors.New("only a container's first process knows which processes are the container's")
	}
	// No event tells of the end of a grandchild, and one may fork between the listing and the signal.
	for deadline := time.Now().Add(killTimeout); ; time.Sleep(time.Millisecond) {
		pids, err := PIDs()
		if err != nil {
			return err
		}
		left := 0
		for _, pid := range pids {
			if pid == os.Getpid() {
				continue
			}
			if session, err := unix.Getsid(pid); err == nil && (spared == nil || session != spared.PID) {
				_ = unix.Kill(pid, unix.SIGKILL) // One that survives is counted again.
				left++
			}
		}
		if left == 0 {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%d processes did not end", left)
		}
	}
}

// signalGroups goes in order, so that a shell ends before it can see its child end and run on.
func signalGroups(groups []int, sig syscall.Signal) {
	for _, group := range groups {
		_ = syscall.Kill(-group, sig) // It may have ended. Kill counts those that it had no right to signal.
	}
}
