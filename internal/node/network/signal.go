package network

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/kube"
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

// trigger starts background work. Requests that come while that runs are served by one more run.
type trigger chan struct{}

func newTrigger() trigger { return make(trigger, 1) }

func (c trigger) request() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// serve does the work on request, and again a second after a failure, until ctx ends.
func (c trigger) serve(ctx context.Context, what string, work func() error) {
	logged := func(err error) bool { log.FromContext(ctx).Error(err, what); return true }
	for {
		select {
		case <-ctx.Done():
			return
		case <-c:
			_ = kube.Retry(ctx, wait.Backoff{Duration: time.Second}, logged, func(context.Context) error { return work() })
		}
	}
}
