package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/delay"
	"paddock.dev/paddock/internal/node/gvisor"
)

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
			if w.finished() || !delay.Sleep(wanted, delay.Backoff(failures, maxBackoff)) {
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
	if w.deleted.fired() {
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
	w.update(func(s *state) { s.waitFor(waiting.container, waitingReason(waiting.reason, err), err.Error()) })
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
	if w.gone.fired() {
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
	return w.deleteObject(ctx, pod)
}

// deleteObject takes only the watch's word that the Pod had gone already. An API server that has just
// started tells a node NotFound for any Pod, since its admission looks in a cache that is still empty.
func (w *worker) deleteObject(ctx context.Context, pod *corev1.Pod) error {
	const watchLag = time.Second
	err := w.node.API.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      &metav1.Preconditions{UID: &w.uid},
	})
	if err == nil || !delay.Sleep(w.gone, watchLag) {
		return nil
	}
	return fmt.Errorf("deleting the Pod's object: %w", err)
}
