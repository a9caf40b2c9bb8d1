package gvisor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrGone means that a sandbox has no process any more.
var ErrGone = errors.New("the sandbox is not running")

// Sandbox is a running sandbox. It outlives this handle, and the daemon.
type Sandbox struct {
	id     string
	pid    int
	sentry *os.File // a pidfd
	exited chan struct{}
}

// Attach returns a handle on a running sandbox, or ErrGone.
func Attach(id string) (*Sandbox, error) {
	pid, err := kernelPID(id)
	if err != nil {
		return nil, err
	}
	sentry, err := openMember(id, pid)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{id: id, pid: pid, sentry: sentry, exited: make(chan struct{})}
	go func() {
		if awaitExit(sentry) == nil {
			close(s.exited)
		}
	}()
	return s, nil
}

// kernelPID returns the process of a sandbox's kernel, as runsc recorded it.
func kernelPID(id string) (int, error) {
	text, err := os.ReadFile(pidFile(id))
	if err != nil {
		return 0, goneIfMissing(err)
	}
	pid, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrGone, err)
	}
	return pid, nil
}

// Exited is closed when the sandbox's kernel has ended, for whatever reason.
func (s *Sandbox) Exited() <-chan struct{} { return s.exited }

// Panic returns the start of what the sandbox's kernel wrote as it crashed, or "" if it has not.
func (s *Sandbox) Panic() string {
	const maxBytes = 8 << 10
	file, err := os.Open(panicLog(s.id))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	return string(text)
}

// StateDir is a directory under /run that lasts as long as the sandbox.
func (s *Sandbox) StateDir() string { return stateDir(s.id) }

// Close releases the handle and leaves the sandbox running.
func (s *Sandbox) Close() error { return s.sentry.Close() }

// Remove kills a sandbox and removes all that Start made for it in dir and on the host. It is safe
// to repeat, and after a Start that failed or was cut short.
func Remove(id, dir string) error {
	if err := removeCgroup(id); err != nil {
		return fmt.Errorf("ending sandbox %s: %w", id, err)
	}
	bundles, _ := os.ReadDir(bundlesDir(dir))
	for _, bundle := range bundles {
		unmountPrivateRoot(filepath.Join(bundlesDir(dir), bundle.Name()))
	}
	return errors.Join(os.RemoveAll(bundlesDir(dir)), os.RemoveAll(stateDir(id)))
}

// openMember returns a pidfd for pid if that process is the sandbox's. A saved pid may have been
// given to another process since.
func openMember(id string, pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if errors.Is(err, unix.EINVAL) { // It is now a thread of another process.
		return nil, ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("opening process %d: %w", pid, goneIfMissing(err))
	}
	process := os.NewFile(uintptr(fd), "pidfd")
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil || !bytes.Contains(groups, []byte(cgroupPath(id))) {
		_ = process.Close()
		return nil, cmp.Or(goneIfMissing(err), ErrGone)
	}
	return process, nil
}

// goneIfMissing tells the errors that prove a sandbox's end from those that may pass.
func goneIfMissing(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ECONNREFUSED) {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	return err
}

// awaitExit blocks, without holding a thread, until the process ends or its pidfd is closed.
func awaitExit(process *os.File) error {
	raw, err := process.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
}

func kill(process *os.File) {
	if raw, err := process.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	}
}
