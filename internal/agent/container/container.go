// Package container serves the Container service, by which a node runs a container's command.
package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/fsutil"
)

// Service implements agentv1.ContainerHandler.
type Service struct {
	settings *session.Settings
	spawner  *spawn.Spawner
	log      *os.File

	mu     sync.Mutex
	latest *attempt // Nil before the first.
}

// attempt is one run of the command. It has a child or a start error, and never changes.
type attempt struct {
	number   uint32
	child    command
	startErr error
}

// command is a *spawn.Child or an *idle.
type command interface {
	Done() <-chan struct{}
	ExitCode() int
	Signal(syscall.Signal) error
}

// New returns a Service whose command writes to log.
func New(settings *session.Settings, spawner *spawn.Spawner, log *os.File) *Service {
	return &Service{settings: settings, spawner: spawner, log: log}
}

// Configure sets what the command and every later process inherit.
func (s *Service) Configure(_ context.Context, req *connect.Request[agentv1.ConfigureRequest]) (*connect.Response[agentv1.ConfigureResponse], error) {
	if dir := req.Msg.GetWorkingDir(); dir != "" {
		_ = os.MkdirAll(dir, 0o755) // If the user may not, each start reports the missing directory.
	}
	s.settings.Configure(req.Msg.GetEnv(), req.Msg.GetWorkingDir())
	return connect.NewResponse(&agentv1.ConfigureResponse{Attempt: s.current().report()}), nil
}

// SetSession replaces the defaults of later processes and file calls.
func (s *Service) SetSession(_ context.Context, req *connect.Request[agentv1.SetSessionRequest]) (*connect.Response[agentv1.SetSessionResponse], error) {
	defaults := session.Defaults{Env: req.Msg.GetEnv(), User: req.Msg.GetUser(), Dir: req.Msg.GetWorkingDir()}
	if req.Msg.GetMerge() {
		defaults = s.settings.OverSession(defaults)
	}
	return connect.NewResponse(&agentv1.SetSessionResponse{}), s.settings.SetSession(req.Msg.GetId(), defaults)
}

// GetSession returns the request that would set the session as it is.
func (s *Service) GetSession(context.Context, *connect.Request[agentv1.GetSessionRequest]) (*connect.Response[agentv1.GetSessionResponse], error) {
	defaults := s.settings.OverSession(session.Defaults{})
	return connect.NewResponse(&agentv1.GetSessionResponse{
		Session: &agentv1.SetSessionRequest{Id: s.settings.ID(), Env: defaults.Env, User: defaults.User, WorkingDir: defaults.Dir},
	}), nil
}

// EndSession kills every process but those of the command.
func (s *Service) EndSession(context.Context, *connect.Request[agentv1.EndSessionRequest]) (*connect.Response[agentv1.EndSessionResponse], error) {
	var spared *spawn.Child
	if a := s.current(); a != nil {
		spared, _ = a.child.(*spawn.Child)
	}
	return connect.NewResponse(&agentv1.EndSessionResponse{}), s.spawner.KillAllBut(spared)
}

// Run starts an attempt, unless it or a later one has been made.
func (s *Service) Run(_ context.Context, req *connect.Request[agentv1.RunRequest]) (*connect.Response[agentv1.RunResponse], error) {
	number := req.Msg.GetAttempt()
	if number == 0 {
		return nil, wire.Errorf(connect.CodeInvalidArgument, "attempts count from 1")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || number > s.latest.number {
		if s.latest != nil {
			if previous, ok := s.latest.child.(*idle); ok {
				_ = previous.Signal(syscall.SIGKILL) // It cannot fail.
			}
			s.spawner.KillAll()
		}
		child, err := s.start(req.Msg.GetArgv())
		s.latest = &attempt{number: number, child: child, startErr: err}
		if err == nil {
			go s.endWith(s.latest)
		}
	}
	return connect.NewResponse(&agentv1.RunResponse{Attempt: s.latest.report()}), nil
}

func (s *Service) start(argv []string) (command, error) {
	if isIdle(argv) {
		return newIdle(), nil
	}
	child, err := s.spawner.Start(spawn.Spec{Profile: s.settings.Command(), Argv: argv, Stdio: [3]*os.File{nil, s.log, s.log}})
	if err != nil {
		return nil, err
	}
	child.KillLast()
	return child, nil
}

// endWith kills the rest of the container when its command ends, as a kernel does for a first process.
func (s *Service) endWith(a *attempt) {
	<-a.child.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == a {
		s.spawner.KillAll()
	}
}

// Wait returns once the latest attempt has ended.
func (s *Service) Wait(ctx context.Context, _ *connect.Request[agentv1.WaitRequest]) (*connect.Response[agentv1.WaitResponse], error) {
	a := s.current()
	if a == nil {
		return nil, wire.Errorf(connect.CodeFailedPrecondition, "the command has not been run")
	}
	if a.child != nil {
		select {
		case <-a.child.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return connect.NewResponse(&agentv1.WaitResponse{Attempt: a.report()}), nil
}

// Signal sends a signal to the command, if it is running.
func (s *Service) Signal(_ context.Context, req *connect.Request[agentv1.SignalRequest]) (*connect.Response[agentv1.SignalResponse], error) {
	if a := s.current(); a != nil && a.child != nil {
		if err := a.child.Signal(syscall.Signal(req.Msg.GetSignal())); err != nil {
			return nil, fmt.Errorf("sending signal %d to the command: %w", req.Msg.GetSignal(), err)
		}
	}
	return connect.NewResponse(&agentv1.SignalResponse{}), nil
}

func (s *Service) current() *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (a *attempt) report() *agentv1.Attempt {
	switch {
	case a == nil:
		return nil
	case a.startErr != nil:
		// 128 is what a kubelet reports with the reason StartError.
		return &agentv1.Attempt{Number: a.number, Ended: true, ExitCode: 128, StartError: wire.Message(a.startErr)}
	}
	select {
	case <-a.child.Done():
		report := &agentv1.Attempt{Number: a.number, Ended: true, ExitCode: int32(a.child.ExitCode())}
		if child, ok := a.child.(*spawn.Child); ok {
			report.OutOfMemory = child.OOMKilled()
		}
		return report
	default:
		return &agentv1.Attempt{Number: a.number}
	}
}

// Measure reports the container's size as its processes see it.
func (*Service) Measure(context.Context, *connect.Request[agentv1.MeasureRequest]) (*connect.Response[agentv1.MeasureResponse], error) {
	disk, diskErr := fsutil.Statfs("/")
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err := errors.Join(err, diskErr); err != nil {
		return nil, err
	}
	memory := map[string]int64{}
	for line := range strings.Lines(string(meminfo)) {
		var name string
		var kibibytes int64
		if _, err := fmt.Sscan(line, &name, &kibibytes); err == nil {
			memory[name] = kibibytes << 10
		}
	}
	return connect.NewResponse(&agentv1.MeasureResponse{
		Cpus: uint32(runtime.NumCPU()), MemoryBytes: memory["MemTotal:"], CacheBytes: memory["Cached:"],
		DiskBytes: disk.Size(), DiskUsedBytes: disk.Used(),
	}), nil
}
