// Package spawn starts the agent's children and collects their exit statuses. It stands in for
// os/exec, whose Wait would lose statuses to a first process that also reaps orphans.
package spawn

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
)

// Spec describes a process to start. It always leads a session of its own.
type Spec struct {
	session.Profile
	Argv []string
	// Stdio is its standard input, output and error. Nil means /dev/null.
	Stdio [3]*os.File
	// Terminal makes standard input its controlling terminal.
	Terminal bool
}

// devNull stays open, so that commands still start after one has removed the file.
var devNull = sync.OnceValues(func() (int, error) { return syscall.Open(os.DevNull, os.O_RDWR|syscall.O_CLOEXEC, 0) })

// Spawner starts children and reaps them. As a container's first process it reaps orphans too.
type Spawner struct {
	maxProcesses int
	isInit       bool
	exits        chan os.Signal
	stop         func()

	// mu is held from a fork until the child is in children, and around every wait, so that no
	// status is collected before it has a place to go and no pid is signalled after it is free.
	mu       sync.Mutex
	children map[int]*Child
	// childless, if not nil, is closed once no process is left to wait for.
	childless chan struct{}
}

// New returns a Spawner whose children may each bring their user to maxProcesses processes and
// threads. Zero leaves them the agent's own limit.
func New(maxProcesses int) *Spawner {
	s := &Spawner{
		maxProcesses: maxProcesses,
		isInit:       os.Getpid() == 1,
		exits:        make(chan os.Signal, 1),
		children:     map[int]*Child{},
	}
	_, _ = devNull() // Start reports a failure.
	signal.Notify(s.exits, syscall.SIGCHLD)
	var reaper sync.WaitGroup
	reaper.Go(func() {
		for range s.exits {
			s.mu.Lock()
			s.reap()
			s.mu.Unlock()
		}
	})
	s.stop = sync.OnceFunc(func() {
		s.KillAll()
		signal.Stop(s.exits)
		close(s.exits)
		reaper.Wait()
	})
	return s
}

// Close kills every child and stops reaping.
func (s *Spawner) Close() { s.stop() }

// Start starts a process. Its error names the cause and carries the code for it.
func (s *Spawner) Start(spec Spec) (*Child, error) {
	path, err := executable(spec)
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	attr := &syscall.ProcAttr{
		Dir: spec.Dir,
		Env: environ(spec.Env),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal, Credential: spec.User.Credential},
	}
	for _, f := range spec.Stdio {
		if f != nil {
			attr.Files = append(attr.Files, f.Fd())
			continue
		}
		null, err := devNull()
		if err != nil {
			return nil, fmt.Errorf("opening %s: %w", os.DevNull, err)
		}
		attr.Files = append(attr.Files, uintptr(null))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.maxProcesses > 0 && nearOwnLimit() {
		return nil, startError(spec, syscall.EAGAIN)
	}
	started := uptime()
	pid, err := syscall.ForkExec(path, spec.Argv, attr)
	if err != nil {
		return nil, startError(spec, err)
	}
	if s.maxProcesses > 0 {
		limitProcesses(pid, spec.User.Credential, uint64(s.maxProcesses))
	}
	child := &Child{PID: pid, spawner: s, started: started, done: make(chan struct{})}
	child.oomKills = sync.OnceValue(child.readOOMKills)
	s.children[pid] = child
	return child, nil
}

func startError(spec Spec, err error) error {
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return wire.Errorf(connect.CodeResourceExhausted, "cannot start %q: the sandbox has reached its limit of processes", spec.Argv[0])
	case errors.Is(err, syscall.ENOENT):
		return wire.Errorf(connect.CodeInvalidArgument, "cannot start %q: its interpreter or loader is missing", spec.Argv[0])
	case errors.Is(err, syscall.ENOEXEC):
		return wire.Errorf(connect.CodeInvalidArgument, "cannot start %q: %w", spec.Argv[0], err)
	}
	return fmt.Errorf("cannot start %q in %s: %w", spec.Argv[0], spec.Dir, err)
}

func environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// executable finds the file that spec runs, on its own PATH and from its own directory. It checks
// the directory too, since a failed fork does not say which of the two was missing.
func executable(spec Spec) (string, error) {
	if len(spec.Argv) == 0 || spec.Argv[0] == "" {
		return "", errors.New("no command was given")
	}
	if _, err := os.Stat(spec.Dir + "/."); err != nil {
		return "", fmt.Errorf("working directory %q: %w", spec.Dir, errors.Unwrap(err))
	}
	name := spec.Argv[0]
	if strings.Contains(name, "/") {
		path := within(spec.Dir, name)
		if err := checkExecutable(path); err != nil {
			return "", fmt.Errorf("cannot start %q: %w", name, err)
		}
		return path, nil
	}
	for _, dir := range filepath.SplitList(spec.Env["PATH"]) {
		if path := within(spec.Dir, filepath.Join(dir, name)); checkExecutable(path) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot start %q: executable file not found in $PATH", name)
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return errors.Unwrap(err)
	case info.IsDir():
		return syscall.EISDIR
	case info.Mode()&0o111 == 0:
		return fs.ErrPermission
	}
	return nil
}
