package gvisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/runtime"
)

// sandbox implements runtime.Sandbox.
type sandbox struct {
	id, dir string
	limits  runtime.Limits
	format  Format

	pid    int
	sentry *os.File // a pidfd
	exited chan struct{}
	files  atomic.Pointer[stateFiles]

	// layers is held to use or change the links in layersDir.
	layers sync.Mutex
	// savedMemory is runtime.Footprint.SavedMemoryBytes.
	savedMemory atomic.Int64
}

// Attach implements runtime.Runtime.
func (h *Host) Attach(id, dir, build string, limits runtime.Limits) (runtime.Sandbox, error) {
	pid, err := kernelPID(id)
	if err != nil {
		return nil, err
	}
	sentry, err := openMember(id, pid)
	if err != nil {
		return nil, err
	}
	s := &sandbox{id: id, dir: dir, limits: limits, format: h.Format(build), pid: pid, sentry: sentry, exited: make(chan struct{})}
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
		return 0, fmt.Errorf("%w: %w", runtime.ErrGone, err)
	}
	return pid, nil
}

func (s *sandbox) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.exited:
	}
	if file, err := os.Open(panicLog(s.id)); err == nil {
		defer file.Close()
		if trace, _ := io.ReadAll(io.LimitReader(file, 8<<10)); len(trace) > 0 {
			log.FromContext(ctx).Error(nil, "A sandbox's kernel crashed", "trace", string(trace))
			if damage := damageIn(s.dir, string(trace)); damage != nil {
				return damage
			}
		}
	}
	return cmp.Or(s.OutOfMemory(), errors.New("the sandbox's kernel ended"))
}

func (s *sandbox) StateDir() string { return stateDir(s.id) }

func (s *sandbox) Close() error { return s.sentry.Close() }

// Remove implements runtime.Runtime.
func (*Host) Remove(id, dir string) error { return Remove(id, dir) }

// Remove is Host.Remove, for a machine whose node is not running.
func Remove(id, dir string) error {
	if err := removeCgroup(id); err != nil {
		return fmt.Errorf("ending sandbox %s: %w", id, err)
	}
	bundles, _ := os.ReadDir(bundlesDir(dir))
	for _, bundle := range bundles {
		unmountPrivateRoot(filepath.Join(bundlesDir(dir), bundle.Name()))
	}
	return errors.Join(os.RemoveAll(bundlesDir(dir)), os.RemoveAll(layersDir(dir)), os.RemoveAll(stateDir(id)))
}

// openMember returns a pidfd for pid if that process is the sandbox's. A saved pid may have been
// given to another process since.
func openMember(id string, pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if errors.Is(err, unix.EINVAL) { // It is now a thread of another process.
		return nil, runtime.ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("opening process %d: %w", pid, goneIfMissing(err))
	}
	process := os.NewFile(uintptr(fd), "pidfd")
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil || !bytes.Contains(groups, []byte(cgroupPath(id))) {
		_ = process.Close()
		return nil, cmp.Or(goneIfMissing(err), runtime.ErrGone)
	}
	return process, nil
}

// goneIfMissing tells the errors that prove a sandbox's end from those that may pass.
func goneIfMissing(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ECONNREFUSED) {
		return fmt.Errorf("%w: %w", runtime.ErrGone, err)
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
