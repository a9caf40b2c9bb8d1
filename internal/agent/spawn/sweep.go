package spawn

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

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
