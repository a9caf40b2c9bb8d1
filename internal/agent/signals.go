package agent

import (
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const lastSignal = 64

// surviveSignals takes Go's handlers away wherever it can, since a kernel drops the signals that a
// first process has no handler for. Each that is left costs a system call in every child.
func surviveSignals() {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		switch sig {
		case unix.SIGKILL, unix.SIGSTOP, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU: // Go has none.
		case unix.SIGCHLD, unix.SIGURG, unix.SIGPROF, 32, 33, 34: // The spawner's, the runtime's and the C library's.
		case unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS:
			signal.Ignore(sig) // Go keeps these for real faults, and drops only those that a process sends.
		default:
			signal.Ignore(sig)
			restoreDefault(sig) // Or every child would ignore it too.
		}
	}
}

func restoreDefault(sig syscall.Signal) {
	var action struct{ handler, flags, restorer, mask uint64 } // A handler of zero is SIG_DFL.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, unsafe.Sizeof(action.mask), 0, 0)
}
