// Package process serves E2B's Process service: programs that callers start, follow and feed.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

// Service implements processpb.ProcessHandler.
type Service struct {
	settings *session.Settings
	spawner  *spawn.Spawner

	mu      sync.Mutex
	running []*process // Oldest first.
}

// New returns a Service with no processes.
func New(settings *session.Settings, spawner *spawn.Spawner) *Service {
	return &Service{settings: settings, spawner: spawner}
}

// Start begins a process and follows it. The process outlives the call but not its deadline.
func (s *Service) Start(ctx context.Context, req *connect.Request[processpb.StartRequest], stream *connect.ServerStream[processpb.StartResponse]) error {
	spec, err := s.spec(req.Header(), req.Msg)
	if err != nil {
		return err
	}
	p, err := start(s.spawner, spec, req.Msg)
	// Once a command had removed the default directory, no other could run to make it again.
	if errors.Is(err, fs.ErrNotExist) && req.Msg.GetProcess().GetCwd() == "" && files.MkdirAll(files.Whole, spec.User, spec.Dir) == nil {
		p, err = start(s.spawner, spec, req.Msg)
	}
	if err != nil {
		return err
	}
	f := p.output.join() // Before any output is read.
	s.mu.Lock()
	s.running = append(s.running, p)
	s.mu.Unlock()
	deadline, _ := ctx.Deadline()
	go s.supervise(p, deadline)

	return p.follow(ctx, f, req.Header(), func(e *processpb.ProcessEvent) error {
		return stream.Send(&processpb.StartResponse{Event: e})
	})
}

// Connect follows a running process from now on.
func (s *Service) Connect(ctx context.Context, req *connect.Request[processpb.ConnectRequest], stream *connect.ServerStream[processpb.ConnectResponse]) error {
	p, err := s.find(req.Msg.GetProcess())
	if err != nil {
		return err
	}
	return p.follow(ctx, p.output.join(), req.Header(), func(e *processpb.ProcessEvent) error {
		return stream.Send(&processpb.ConnectResponse{Event: e})
	})
}

// List returns the running processes that Start began.
func (s *Service) List(context.Context, *connect.Request[processpb.ListRequest]) (*connect.Response[processpb.ListResponse], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &processpb.ListResponse{}
	for _, p := range s.running {
		list.Processes = append(list.Processes, &processpb.ProcessInfo{Config: p.request.GetProcess(), Pid: uint32(p.PID), Tag: p.request.Tag})
	}
	return connect.NewResponse(list), nil
}

func (s *Service) spec(h http.Header, req *processpb.StartRequest) (spec spawn.Spec, err error) {
	config := req.GetProcess()
	if err := session.CheckEnv(config.GetEnvs()); err != nil {
		return spec, err
	}
	if h.Get(wire.ExecHeader) != "" {
		spec.Profile = s.settings.Exec()
	} else if spec.Profile, err = s.settings.For(wire.User(h)); err != nil {
		return spec, err
	}
	spec.Argv = append([]string{config.GetCmd()}, config.GetArgs()...)
	if req.Pty != nil && spec.Env["TERM"] == "" {
		spec.Env["TERM"] = "xterm"
	}
	maps.Copy(spec.Env, config.GetEnvs())
	if config.GetCwd() != "" {
		spec.Dir = spec.User.Abs(config.GetCwd())
	}
	return spec, nil
}

// supervise sees a process to its end, which comes at the deadline unless that is zero.
func (s *Service) supervise(p *process, deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() { _ = p.Kill() }).Stop()
	}
	p.relay()
	s.mu.Lock()
	s.running = slices.DeleteFunc(s.running, func(other *process) bool { return other == p })
	s.mu.Unlock()
	close(p.finished)
}

// find returns the selected process. Of several with one tag, it is the newest.
func (s *Service) find(selector *processpb.ProcessSelector) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch sel := selector.GetSelector().(type) {
	case *processpb.ProcessSelector_Pid:
		for _, p := range slices.Backward(s.running) {
			if uint32(p.PID) == sel.Pid {
				return p, nil
			}
		}
		return nil, wire.Errorf(connect.CodeNotFound, "process with pid %d not found", sel.Pid)
	case *processpb.ProcessSelector_Tag:
		for _, p := range slices.Backward(s.running) {
			if p.request.Tag != nil && p.request.GetTag() == sel.Tag {
				return p, nil
			}
		}
		return nil, wire.Errorf(connect.CodeNotFound, "process with tag %q not found", sel.Tag)
	}
	return nil, wire.Errorf(connect.CodeInvalidArgument, "select a process by its pid or tag")
}

// Update resizes a process's terminal.
func (s *Service) Update(_ context.Context, req *connect.Request[processpb.UpdateRequest]) (*connect.Response[processpb.UpdateResponse], error) {
	p, err := s.find(req.Msg.GetProcess())
	if err != nil {
		return nil, err
	}
	if req.Msg.Pty != nil {
		if p.Terminal == nil {
			return nil, p.errNoTerminal()
		}
		size, err := winsize(req.Msg.GetPty())
		if err != nil {
			return nil, err
		}
		if err := spawn.Resize(p.Terminal, size); err != nil {
			return nil, fmt.Errorf("resizing the terminal of process %d: %w", p.PID, err)
		}
	}
	return connect.NewResponse(&processpb.UpdateResponse{}), nil
}

// SendInput writes input to a process.
func (s *Service) SendInput(ctx context.Context, req *connect.Request[processpb.SendInputRequest]) (*connect.Response[processpb.SendInputResponse], error) {
	p, err := s.find(req.Msg.GetProcess())
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&processpb.SendInputResponse{}), p.write(ctx, req.Msg.GetInput())
}

// StreamInput writes input to a process, in order.
func (s *Service) StreamInput(ctx context.Context, stream *connect.ClientStream[processpb.StreamInputRequest]) (*connect.Response[processpb.StreamInputResponse], error) {
	var p *process
	for stream.Receive() {
		var err error
		switch event := stream.Msg().GetEvent().(type) {
		case *processpb.StreamInputRequest_Start:
			p, err = s.find(event.Start.GetProcess())
		case *processpb.StreamInputRequest_Data:
			if p == nil {
				return nil, wire.Errorf(connect.CodeInvalidArgument, "input came before the start event that selects a process")
			}
			err = p.write(ctx, event.Data.GetInput())
		}
		if err != nil {
			return nil, err
		}
	}
	return connect.NewResponse(&processpb.StreamInputResponse{}), stream.Err()
}

// CloseStdin ends the standard input of a process that has no terminal.
func (s *Service) CloseStdin(_ context.Context, req *connect.Request[processpb.CloseStdinRequest]) (*connect.Response[processpb.CloseStdinResponse], error) {
	p, err := s.find(req.Msg.GetProcess())
	if err != nil {
		return nil, err
	}
	if p.Terminal != nil {
		return nil, wire.Errorf(connect.CodeFailedPrecondition, "process %d reads a terminal: send it Ctrl-D instead", p.PID)
	}
	p.CloseStdin()
	return connect.NewResponse(&processpb.CloseStdinResponse{}), nil
}

// SendSignal signals a process and all that it has started, since the process is mostly a shell
// around the command that the caller means.
func (s *Service) SendSignal(_ context.Context, req *connect.Request[processpb.SendSignalRequest]) (*connect.Response[processpb.SendSignalResponse], error) {
	sig := req.Msg.GetSignal()
	if sig != processpb.Signal_SIGNAL_SIGKILL && sig != processpb.Signal_SIGNAL_SIGTERM {
		return nil, wire.Errorf(connect.CodeInvalidArgument, "signal %v is neither SIGNAL_SIGKILL nor SIGNAL_SIGTERM", sig)
	}
	p, err := s.find(req.Msg.GetProcess())
	if err != nil {
		return nil, err
	}
	send := p.Terminate
	if sig == processpb.Signal_SIGNAL_SIGKILL {
		send = p.Kill
	}
	if err := send(); err != nil {
		return nil, fmt.Errorf("signalling process %d: %w", p.PID, err)
	}
	return connect.NewResponse(&processpb.SendSignalResponse{}), nil
}
