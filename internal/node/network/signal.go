package network

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// broadcast is a condition variable whose wait ends with a context. Its user's mutex guards it.
type broadcast struct{ ch chan struct{} }

// wait releases mu until the next notify.
func (b *broadcast) wait(ctx context.Context, mu *sync.Mutex) error {
	if b.ch == nil {
		b.ch = make(chan struct{})
	}
	ch := b.ch
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-ch:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *broadcast) notify() {
	if b.ch != nil {
		close(b.ch)
		b.ch = nil
	}
}

// chore is background work. Requests that come while it runs are served by one more run.
type chore chan struct{}

func newChore() chore { return make(chore, 1) }

func (c chore) request() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// serve does the work on request, and again a second after a failure, until ctx ends.
func (c chore) serve(ctx context.Context, what string, work func() error) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c:
		case <-retry:
		}
		if err := work(); err != nil {
			log.FromContext(ctx).Error(err, what)
			retry = time.After(time.Second)
		}
	}
}
