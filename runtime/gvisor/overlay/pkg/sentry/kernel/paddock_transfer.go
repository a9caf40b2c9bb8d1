package kernel

import (
	"golang.org/x/sys/unix"

	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/waiter"
)

// Transferred is how many bytes the current system call had read or written before a stop interrupted it.
func (t *Task) Transferred() int64 { return t.transferred }

// ContinueAfterStop is for a blocking call that was interrupted after n bytes. If it is true, the call must
// return ERESTARTSYS, and is then made again for the bytes that follow Transferred.
func (t *Task) ContinueAfterStop(n int64) bool {
	if !t.canContinueTransfer() {
		return false
	}
	t.transferred += n
	return true
}

func (t *Task) canContinueTransfer() bool {
	// A tracer would never see the result, and a call for many messages would start again at the first.
	call := t.Arch().SyscallNo()
	return t.stopCount.Load() > 0 && !t.hasTracer() && call != unix.SYS_SENDMMSG && call != unix.SYS_RECVMMSG
}

// continueTransfer makes the call without returning to user space, where a signal handler could come between.
func (t *Task) continueTransfer() taskRunState {
	args := t.Arch().SyscallArgs()
	// A socket reports a reset only once, and this call's result is its count, so the next call must get it.
	if t.hasError(args[0].Int()) {
		t.endTransfer()
		return (*runApp)(nil)
	}
	n, _, err := t.executeSyscall(t.Arch().SyscallNo(), args)
	if !linuxerr.Equals(linuxerr.ERESTARTSYS, err) || !t.canContinueTransfer() {
		t.transferred += int64(n)
		t.endTransfer()
	}
	return (*runApp)(nil)
}

func (t *Task) hasError(fd int32) bool {
	file := t.GetFile(fd)
	if file == nil {
		return true
	}
	defer file.DecRef(t)
	return file.Readiness(waiter.EventErr)&waiter.EventErr != 0
}

// endTransfer makes the bytes so far the result of the call.
func (t *Task) endTransfer() {
	t.Arch().SetReturn(uintptr(t.transferred))
	t.transferred = 0
	t.finishCall()
}
