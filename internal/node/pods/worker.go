package pods

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/podlog"
	"paddock.dev/paddock/internal/node/volume"
)

// worker takes one Pod from its first sight to its removal.
type worker struct {
	node *Node
	uid  types.UID
	dir  string

	deleted signal // the Pod is to end
	overdue signal // its grace period is over
	gone    signal // its object no longer exists

	starting atomic.Bool // the sandbox is waiting for its turn to start, or has it
	stores   atomic.Pointer[knownStores]

	mu    sync.Mutex
	pod   *corev1.Pod // the newest that has been seen; never changed in place
	state state
	// unreported is true while state holds an ending that the API server has yet to hear of.
	unreported bool
	run        *run // nil while there is no sandbox
	volumes    *volume.Set
	logs       map[string]*podlog.Log
	changed    chan struct{} // closed and replaced when pod, state or run changes
}

// signal is an event that happens once.
type signal struct {
	context.Context
	fire context.CancelFunc
}

func (s signal) fired() bool { return s.Err() != nil }

func newSignal() signal {
	ctx, fire := context.WithCancel(context.Background())
	return signal{ctx, fire}
}

func newWorker(node *Node, pod *corev1.Pod) *worker {
	w := &worker{
		node: node, uid: pod.UID, dir: filepath.Join(node.Dir, string(pod.UID)),
		deleted: newSignal(), overdue: newSignal(), gone: newSignal(),
		logs: map[string]*podlog.Log{}, changed: make(chan struct{}),
	}
	w.state, w.unreported = recall(pod, w.dir)
	w.observe(pod)
	return w
}

func (w *worker) observe(pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pod != nil && !newer(pod, w.pod) {
		return
	}
	if w.pod != nil && editedInPlace(w.pod, pod) {
		w.node.Events.Event(pod, corev1.EventTypeWarning, paddock.PodReasonUnsupported,
			"A Paddock node cannot change a running container's image or resources: replace the Pod")
	}
	w.pod = pod
	if w.volumes != nil {
		w.volumes.Update(pod)
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		w.deleted.fire()
		// A later deletion can only shorten the grace period, so the first timer to fire is right.
		timer := time.AfterFunc(time.Duration(*grace)*time.Second, w.overdue.fire)
		context.AfterFunc(w.gone, func() { timer.Stop() })
	}
	w.notify()
}

func (w *worker) forget() {
	w.deleted.fire()
	w.overdue.fire()
	w.gone.fire()
}

func (w *worker) current() *corev1.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pod
}

// watch returns the Pod and a copy of its state, and a channel that is closed when either changes.
func (w *worker) watch() (*corev1.Pod, *state, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pod, w.state.clone(), w.changed
}

func (w *worker) currentState() *state {
	_, state, _ := w.watch()
	return state
}

func (w *worker) finished() bool {
	pod, state, _ := w.watch()
	return isFinal(state.phase(pod))
}

func (w *worker) update(change func(*state)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.state)
	w.keepUnreported()
	w.notify()
}

// notify needs w.mu.
func (w *worker) notify() {
	close(w.changed)
	w.changed = make(chan struct{})
}
