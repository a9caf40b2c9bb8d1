package process

import (
	"slices"
	"sync"
	"time"

	"paddock.dev/paddock/internal/agent/gen/processpb"
)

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
