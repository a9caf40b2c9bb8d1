package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/gvisor"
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

// work returns when the Pod is gone, or when ctx ends, which leaves everything for the next daemon.
func (w *worker) work(ctx context.Context) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("pod", client.ObjectKeyFromObject(w.current())))
	reporting, stopReporting := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { w.keepReporting(reporting) })
	defer reporter.Wait()
	defer stopReporting()
	defer w.closeLogs()

	w.live(ctx)
	if !retry(ctx, "Ending a Pod", w.release) {
		return
	}
	if w.finished() {
		w.update(func(s *state) { s.abandon(time.Now()) })
	}
	select {
	case <-ctx.Done():
		return
	case <-w.deleted.Done():
	}
	stopReporting()
	if retry(ctx, "Removing a Pod", func() error { return w.remove(ctx) }) {
		select { // Until then, a late event about this Pod must find this worker.
		case <-ctx.Done():
		case <-w.gone.Done():
		}
	}
}

// live keeps a sandbox running until the Pod has finished or is to end.
func (w *worker) live(ctx context.Context) {
	if errs := w.node.refusals(w.current()); len(errs) > 0 && !w.currentState().hasRun() {
		w.fail(paddock.PodReasonUnsupported, "A Paddock node cannot honour "+errs.ToAggregate().Error())
		return
	}
	wanted, cancel := w.whileWanted(ctx)
	defer cancel()

	r := w.adopt(ctx)
	for failures := 0; ; failures++ {
		if r == nil {
			if w.finished() || !sleep(wanted, backoff(failures)) {
				return
			}
			var err error
			if r, err = w.boot(ctx, wanted); err != nil {
				if ctx.Err() == nil && wanted.Err() == nil {
					w.bootFailed(err)
				}
				continue
			}
		}
		started := time.Now()
		if w.supervise(ctx, wanted, r); ctx.Err() != nil {
			return
		}
		if r = nil; time.Since(started) > backoffReset {
			failures = -1
		}
	}
}

// whileWanted returns a context that ends when the Pod is deleted or passes its deadline.
func (w *worker) whileWanted(ctx context.Context) (context.Context, context.CancelFunc) {
	wanted, cancel := context.WithCancel(ctx)
	context.AfterFunc(w.deleted, cancel)
	if w.deleted.Err() != nil {
		cancel()
	}
	go func() {
		for {
			pod, state, changed := w.watch()
			var deadline <-chan time.Time
			if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil {
				deadline = time.After(time.Until(state.startTime.Add(time.Duration(*limit) * time.Second)))
			}
			select {
			case <-wanted.Done():
				return
			case <-changed:
			case <-deadline:
				w.fail("DeadlineExceeded", "The Pod ran for longer than its activeDeadlineSeconds")
				cancel()
				return
			}
		}
	}()
	return wanted, cancel
}

func (w *worker) bootFailed(err error) {
	if fatal, ok := errors.AsType[*fatalError](err); ok {
		w.fail(fatal.reason, err.Error())
		return
	}
	waiting := &waitingError{reason: reasonCreateFailed}
	errors.As(err, &waiting)
	w.warn(waiting.reason, err.Error())
	w.update(func(s *state) { s.waitFor(waiting.container, waiting.reason, err.Error()) })
}

func (w *worker) fail(reason, message string) {
	if w.finished() {
		return
	}
	w.warn(reason, message)
	w.updateForGood(func(s *state) { s.reason, s.message = reason, message })
}

// release frees the Pod's processes, address and volumes, and leaves its logs.
func (w *worker) release() error {
	if err := gvisor.Remove(string(w.uid), w.dir); err != nil {
		return err
	}
	if err := w.node.Network.Detach(w.uid); err != nil {
		return err
	}
	w.mu.Lock()
	volumes := w.volumes
	w.volumes = nil
	for _, log := range w.logs {
		log.End()
	}
	w.mu.Unlock()
	if volumes != nil {
		return volumes.Close()
	}
	// An earlier daemon may have prepared them.
	return w.node.Volumes.Collect(func(uid types.UID) bool { return uid != w.uid })
}

// remove deletes the Pod's files and then its object, so that a Pod that is gone has left nothing.
func (w *worker) remove(ctx context.Context) error {
	w.closeLogs()
	if err := os.RemoveAll(w.dir); err != nil {
		return err
	}
	pod := w.current()
	if w.gone.Err() != nil {
		return nil
	}
	if len(pod.Finalizers) > 0 { // A Job waits to see how its Pod ended.
		w.update(func(s *state) {
			if s.abandon(time.Now()); !isFinal(s.phase(pod)) {
				s.reason, s.message = "Deleted", "The Pod was deleted before it finished"
			}
		})
		if err := w.report(ctx); err != nil {
			return err
		}
	}
	err := w.node.API.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      &metav1.Preconditions{UID: &w.uid},
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting the Pod's object: %w", err)
	}
	return nil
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

// retry repeats step until it succeeds, and returns false if ctx ended first.
func retry(ctx context.Context, what string, step func() error) bool {
	for failures := 0; sleep(ctx, backoff(failures)); failures++ {
		err := step()
		if err == nil {
			return true
		}
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, what)
		}
	}
	return false
}

// sleep returns false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
