package pods

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/volume"
)

// worker is how other goroutines reach the loop that owns a Pod's state. They read the view that the
// loop last published, which never waits, and ask for a change with do.
type worker struct {
	node *Node
	uid  types.UID
	dir  string
	logs *logSet

	events    chan event
	published atomic.Pointer[view]
	// done is closed when the loop has returned.
	done chan struct{}
}

// event is a change that the loop makes. It closes handled once the view shows it.
type event struct {
	apply   func(*loop)
	handled chan struct{}
}

// view is the part of a loop's state that others may read. One that is published never changes.
type view struct {
	pod   *corev1.Pod
	stage stage
	state state
	// unreported is true while state holds an ending that the API server has yet to hear of.
	unreported bool
	// deleted is true once the Pod is to end, and gone once its object no longer exists.
	deleted, gone bool
	// starting is true while the sandbox waits for its turn to start, or has it.
	starting bool
	volumes  *volume.Set
	// sandbox is nil while there is none.
	sandbox *sandbox
	freezer
	calls callCounts
	// lastCall is when one last ended, or else when the Pod was first seen.
	lastCall time.Time

	// changed is closed when the next view is published.
	changed chan struct{}
}

func (v *view) finished() bool { return isFinal(v.state.phase(v.pod)) }

func (v *view) hasSandbox() bool { return v.sandbox != nil && v.sandbox.alive.Err() == nil }

// wanted reports whether the Pod's containers should run.
func (v *view) wanted() bool { return !v.deleted && !v.finished() }

func (w *worker) current() *view { return w.published.Load() }

// do has the loop make a change, and returns once the view shows it or the loop has ended. The loop
// itself must not call it, and apply must not block.
func (w *worker) do(apply func(*loop)) {
	e := event{apply, make(chan struct{})}
	select {
	case w.events <- e:
		<-e.handled
	case <-w.done:
	}
}

func (w *worker) update(change func(*state)) { w.do(func(l *loop) { change(&l.state) }) }

// await returns the first view that meets a condition, or the latest and an error.
func (w *worker) await(ctx context.Context, condition func(*view) bool) (*view, error) {
	for {
		v := w.current()
		if condition(v) {
			return v, nil
		}
		select {
		case <-v.changed:
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

// awaitFor is await with a time limit, and reports whether the condition was met.
func (w *worker) awaitFor(limit time.Duration, condition func(*view) bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	_, err := w.await(ctx, condition)
	return err == nil
}
