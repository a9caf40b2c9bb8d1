package process

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/wire"
)

// follow sends the start event, then the output that reaches f, then the end event.
func (p *process) follow(ctx context.Context, f *follower, h http.Header, send func(*processpb.ProcessEvent) error) error {
	defer p.output.leave(f)
	keepalive := wire.NewKeepalive(h)
	event := &processpb.ProcessEvent{Event: &processpb.ProcessEvent_Start{Start: &processpb.ProcessEvent_StartEvent{Pid: uint32(p.PID)}}}
	for {
		if err := send(event); err != nil {
			return err
		}
		select {
		case event = <-f.events:
		case <-keepalive.Due():
			event = &processpb.ProcessEvent{Event: &processpb.ProcessEvent_Keepalive{Keepalive: &processpb.ProcessEvent_KeepAlive{}}}
		case <-ctx.Done():
			return ctx.Err()
		case <-f.left:
			return errDropped()
		case <-p.finished:
			if err := missedEnd(ctx, f); err != nil {
				return err
			}
			return send(&processpb.ProcessEvent{Event: &processpb.ProcessEvent_End{End: p.end(h.Get(wire.ExecHeader) != "")}})
		}
	}
}

// missedEnd says why a follower must not get an end event that would pass for an ordinary one:
// it has lost output, or its own deadline is what killed the process.
func missedEnd(ctx context.Context, f *follower) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	select {
	case <-f.left:
		return errDropped()
	default:
		return nil
	}
}

func errDropped() error {
	return wire.Errorf(connect.CodeResourceExhausted, "this stream read nothing for %v while others waited for the same output", stallLimit)
}
