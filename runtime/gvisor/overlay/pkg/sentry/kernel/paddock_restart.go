package kernel

import (
	"golang.org/x/sys/unix"

	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/sentry/ktime"
)

// blockUntil is blockWithDeadlineFromSampledClock for the monotonic clock. A call that is made again after
// a stop keeps its first deadline, or one that is longer than the time between captures would never come.
func (t *Task) blockUntil(event <-chan struct{}, deadline ktime.Time) error {
	if kept := ktime.FromNanoseconds(t.keptDeadline); t.keptDeadline != 0 && kept.Before(deadline) {
		deadline = kept
	}
	err := t.blockWithDeadlineFromSampledClock(event, t.k.MonotonicClock(), deadline)
	if err == linuxerr.ErrInterrupted && t.stopCount.Load() > 0 {
		t.keptDeadline = deadline.Nanoseconds()
	}
	return err
}

// endSyscall returns the error that a call is to have. A stop is no signal, so it must not cause EINTR.
func (t *Task) endSyscall(sysno uintptr, err error) error {
	if err != nil && t.stopCount.Load() > 0 {
		errno := ExtractErrno(err, int(sysno))
		if _, restarts := linuxerr.SyscallRestartErrorFromReturn(uintptr(-errno)); restarts {
			return err
		}
		if errno == int(unix.EINTR) && waitsForEvent(t.SyscallTable().LookupName(sysno)) {
			return linuxerr.ERESTARTNOHAND
		}
	}
	t.finishCall()
	return err
}

// finishCall is for a system call that will not be made again.
func (t *Task) finishCall() {
	t.keptDeadline = 0
	t.noteActivity()
}

// waitsForEvent is true of the calls that Linux never restarts, though they have done nothing.
func waitsForEvent(call string) bool {
	switch call {
	case "epoll_wait", "epoll_pwait", "epoll_pwait2", "semop", "semtimedop", "rt_sigtimedwait", "io_getevents":
		return true
	}
	return false
}
