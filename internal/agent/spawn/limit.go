package spawn

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// threadReserve is how much of the agent's own RLIMIT_NPROC is kept for its threads.
const threadReserve = 64

// nearOwnLimit reports whether one more child would eat into the reserve. The agent forks under
// its own limit, so nothing else would stop it. The count is of all users' tasks, and errs high.
func nearOwnLimit() bool {
	var own unix.Rlimit
	var system unix.Sysinfo_t
	return unix.Getrlimit(unix.RLIMIT_NPROC, &own) == nil && unix.Sysinfo(&system) == nil &&
		uint64(system.Procs)+threadReserve >= own.Cur
}

// limitProcesses lowers RLIMIT_NPROC of a child that has just started as cred. The agent cannot
// hand the limit down by lowering its own: Go aborts when it is refused a thread.
//
// The call fails only if the child's limit is lower already, or if the child has changed its user.
func limitProcesses(pid int, cred *syscall.Credential, limit uint64) {
	if cred != nil {
		// Without CAP_SYS_RESOURCE, prlimit needs the caller's real ids to be the child's.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer setThreadRealIDs(uint32(os.Getuid()), uint32(os.Getgid()))
		setThreadRealIDs(cred.Uid, cred.Gid)
	}
	_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit, Max: limit}, nil)
}

// setThreadRealIDs changes the calling thread alone, which Go's own wrappers cannot. The thread
// keeps its effective ids, and so the right to change back.
func setThreadRealIDs(uid, gid uint32) {
	const keep = ^uintptr(0)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, uintptr(gid), keep, keep)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, uintptr(uid), keep, keep)
}
