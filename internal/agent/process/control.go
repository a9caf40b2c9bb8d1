package process

import (
	"context"
	"fmt"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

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
