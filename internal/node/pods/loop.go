package pods

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/volume"
)

// loop owns the state of one Pod, from its first sight to its removal, and only its goroutine touches
// these fields. It never blocks. After each event it looks at the state and starts what is due as a
// task: a goroutine that does slow work and reports back with another event.
type loop struct {
	*worker
	view

	// ctx ends when the daemon stops, which leaves the sandbox for the next one to adopt.
	ctx context.Context
	// bootCtx also ends once the Pod is no longer wanted.
	bootCtx    context.Context
	cancelBoot context.CancelFunc

	// now is the time of the event that is being handled, and wake is when to look again without one.
	now, wake time.Time
	// tasks counts those that have not reported. Those in spawned start once the view is published.
	tasks   int
	spawned []task

	// retry delays the stage's next task after a failure.
	retry backoff
	// killAt is the end of the grace period, or zero before that has begun.
	killAt time.Time
	// run goes with view.sandbox.
	run      run
	recovery recovery
}

// task runs outside the loop, and returns the change that the loop is to make afterwards.
type task func() func(*loop)

// stage is how far a Pod has come. It never goes back.
type stage int

const (
	adopting  stage = iota // looking for a sandbox of an earlier daemon
	running                // keeping a sandbox running, and booting one whenever there is none
	releasing              // freeing the processes, address and volumes
	released               // keeping the status and logs until the Pod is deleted
	removed                // waiting for the watch to agree, so that a late event finds this worker
)

// backoff spaces attempts: a second after the first failure, doubling up to maxBackoff.
type backoff struct {
	delay time.Duration
	until time.Time
}

func (b *backoff) fail(now time.Time) {
	b.delay = min(max(2*b.delay, time.Second), maxBackoff)
	b.until = now.Add(b.delay)
}

func newLoop(ctx context.Context, node *Node, pod *corev1.Pod) *loop {
	dir := filepath.Join(node.Dir, string(pod.UID))
	l := &loop{
		worker: &worker{node: node, uid: pod.UID, dir: dir, logs: newLogSet(dir), events: make(chan event), done: make(chan struct{})},
		ctx:    log.IntoContext(ctx, log.FromContext(ctx).WithValues("pod", client.ObjectKeyFromObject(pod))),
		now:    time.Now(),
	}
	l.bootCtx, l.cancelBoot = context.WithCancel(l.ctx)
	l.state, l.unreported = loadState(pod, dir)
	l.lastCall = l.now
	l.observe(pod)
	l.publish()
	return l
}

// work returns when the Pod is gone, or when ctx has ended and every task has reported.
func (l *loop) work() {
	reporting, stopReporting := context.WithCancel(l.ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { l.keepReporting(reporting) })
	defer reporter.Wait()
	defer stopReporting()
	defer close(l.done)
	defer l.logs.close()
	defer l.cancelBoot()

	timer, stopping := time.NewTimer(0), l.ctx.Done()
	defer timer.Stop()
	for l.tasks > 0 || l.ctx.Err() == nil && (l.stage != removed || !l.gone) {
		var e event
		select {
		case e = <-l.events:
		case <-timer.C:
		case <-stopping:
			stopping = nil
		}
		l.now, l.wake = time.Now(), time.Time{}
		if e.apply != nil {
			e.apply(l)
		}
		l.advance()
		l.publish()
		if e.handled != nil {
			close(e.handled)
		}
		for _, t := range l.spawned {
			go l.perform(t)
		}
		if l.spawned = nil; !l.wake.IsZero() {
			timer.Reset(time.Until(l.wake))
		}
	}
}

func (l *loop) spawn(t task) { l.tasks, l.spawned = l.tasks+1, append(l.spawned, t) }

func (w *worker) perform(t task) {
	report := t()
	w.do(func(l *loop) {
		if l.tasks--; report != nil {
			report(l)
		}
	})
}

// due reports whether a time has come, and otherwise has the loop woken then.
func (l *loop) due(t time.Time) bool {
	if t.After(l.now) && (l.wake.IsZero() || t.Before(l.wake)) {
		l.wake = t
	}
	return !t.After(l.now)
}

func (l *loop) publish() {
	next := l.view
	next.state, next.changed = l.state.clone(), make(chan struct{})
	previous := l.current()
	if l.unreported && previous != nil && !reflect.DeepEqual(previous.state, l.state) {
		l.saveState()
	}
	if l.published.Store(&next); previous != nil {
		close(previous.changed)
	}
}

func (l *loop) observe(pod *corev1.Pod) {
	if l.pod != nil && !newer(pod, l.pod) {
		return
	}
	if l.pod != nil && editedInPlace(l.pod, pod) {
		l.warn(paddock.PodReasonUnsupported, "A Paddock node cannot change a running container's image or resources: replace the Pod")
	}
	if l.pod = pod; l.volumes != nil {
		l.volumes.Update(pod)
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		l.deleted = true
		l.killWithin(*grace)
	}
}

func (l *loop) forget() {
	l.deleted, l.gone = true, true
	l.killWithin(0)
}

// killWithin begins the grace period, or shortens it.
func (l *loop) killWithin(seconds int64) {
	if at := l.now.Add(time.Duration(seconds) * time.Second); l.killAt.IsZero() || at.Before(l.killAt) {
		l.killAt = at
	}
}

// advance starts whatever the state calls for.
func (l *loop) advance() {
	if limit := l.pod.Spec.ActiveDeadlineSeconds; limit != nil && l.wanted() && l.due(l.state.startTime.Add(time.Duration(*limit)*time.Second)) {
		l.fail("DeadlineExceeded", "The Pod ran for longer than its activeDeadlineSeconds")
	}
	if l.sandbox != nil {
		l.supervise()
	}
	if !l.wanted() {
		l.cancelBoot()
	}
	if l.tasks > 0 || l.sandbox != nil || l.ctx.Err() != nil {
		return
	}
	if l.stage == adopting && !l.state.hasRun() {
		if errs := l.node.refusals(l.pod); len(errs) > 0 {
			l.fail(paddock.PodReasonUnsupported, "A Paddock node cannot honour "+errs.ToAggregate().Error())
			l.enter(releasing)
		}
	}
	if l.stage == running && !l.wanted() {
		l.enter(releasing)
	}
	switch {
	case !l.due(l.retry.until):
	case l.stage == adopting:
		l.startAdoption()
	case l.stage == running:
		l.startBoot()
	case l.stage == releasing:
		l.startRelease()
	case l.stage == released && l.deleted:
		l.startRemoval()
	}
}

func (l *loop) enter(next stage) { l.stage, l.retry = next, backoff{} }

// complete goes on to the next stage, or after an error has this one's task tried again.
func (l *loop) complete(what string, err error) {
	if err == nil {
		l.enter(l.stage + 1)
	} else if l.ctx.Err() == nil {
		log.FromContext(l.ctx).Error(err, what)
		l.retry.fail(l.now)
	}
}

// fail ends the Pod as a whole.
func (l *loop) fail(reason, message string) {
	if !l.finished() {
		l.warn(reason, message)
		l.state.reason, l.state.message, l.unreported = reason, message, true
	}
}

func (l *loop) startRelease() {
	w, volumes := l.worker, l.volumes
	l.volumes = nil
	l.spawn(func() func(*loop) {
		err := w.release(volumes)
		return func(l *loop) {
			if l.complete("Ending a Pod", err); err != nil {
				l.volumes = volumes
			} else if l.finished() {
				l.state.abandon(l.now)
			}
		}
	})
}

// release frees the Pod's processes, address and volumes, and leaves its logs.
func (w *worker) release(volumes *volume.Set) error {
	if err := w.node.Runtime.Remove(string(w.uid), w.dir); err != nil {
		return err
	}
	if err := w.node.Network.Detach(w.uid); err != nil {
		return err
	}
	if w.logs.end(); volumes != nil {
		return volumes.Close()
	}
	// An earlier daemon may have prepared them.
	return w.node.Volumes.Collect(func(uid types.UID) bool { return uid != w.uid })
}

func (l *loop) startRemoval() {
	if len(l.pod.Finalizers) > 0 { // A Job waits to see how its Pod ended.
		if l.state.abandon(l.now); !l.finished() {
			l.state.reason, l.state.message = "Deleted", "The Pod was deleted before it finished"
		}
	}
	w, ctx := l.worker, l.ctx
	l.spawn(func() func(*loop) {
		err := w.remove(ctx)
		return func(l *loop) { l.complete("Removing a Pod", err) }
	})
}

// remove deletes the Pod's files and then its object, so that a Pod that is gone has left nothing.
func (w *worker) remove(ctx context.Context) error {
	w.logs.close()
	if err := os.RemoveAll(w.dir); err != nil {
		return err
	}
	v := w.current()
	if v.gone {
		return nil
	}
	if len(v.pod.Finalizers) > 0 {
		if err := w.writeStatus(ctx, v.pod, v.state.status(v.pod, w.node.HostIP, time.Now())); err != nil {
			return err
		}
	}
	err := w.node.API.CoreV1().Pods(v.pod.Namespace).Delete(ctx, v.pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      &metav1.Preconditions{UID: &w.uid},
	})
	// Only the watch can say that the Pod had gone already. An API server that has just started tells a
	// node NotFound for any Pod, since its admission looks in a cache that is still empty.
	if err == nil || w.awaitFor(time.Second, func(v *view) bool { return v.gone }) {
		return nil
	}
	return fmt.Errorf("deleting the Pod's object: %w", err)
}
