package process

import (
	"context"
	"net/http"
	"slices"
	"sync"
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

// stallLimit is how long one follower may keep output from the others. A lone follower may take
// as long as it likes, as a pager does: its connection's keepalive tells if it has died.
const stallLimit = 10 * time.Second

// follower is one stream's place in a broadcast.
type follower struct {
	// events is unbuffered, so the slowest follower sets the process's pace.
	events chan *processpb.ProcessEvent
	// left is closed once the follower has left or been dropped.
	left chan struct{}
}

// broadcast hands a process's output to those who follow it, and discards it if none does.
type broadcast struct {
	mu        sync.Mutex
	followers []*follower // Replaced, never changed, so that publish needs no lock to range over it.
}

func (b *broadcast) join() *follower {
	f := &follower{events: make(chan *processpb.ProcessEvent), left: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.followers = append(slices.Clip(b.followers), f)
	return f
}

func (b *broadcast) leave(f *follower) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.followers, f); i >= 0 {
		b.followers = slices.Concat(b.followers[:i], b.followers[i+1:])
		close(f.left)
	}
}

func (b *broadcast) current() []*follower {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.followers
}

func (b *broadcast) publish(event *processpb.ProcessEvent) {
	for _, f := range b.current() {
		b.deliver(f, event)
	}
}

func (b *broadcast) deliver(f *follower, event *processpb.ProcessEvent) {
	for {
		select {
		case f.events <- event:
			return
		case <-f.left:
			return
		case <-time.After(stallLimit):
			if len(b.current()) > 1 {
				b.leave(f)
			}
		}
	}
}
