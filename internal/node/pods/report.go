package pods

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// quietStart is how long a new Pod may take to become Ready before its progress is reported.
	// Most need far less, and so cost one write.
	quietStart = 750 * time.Millisecond
	// quietQueue is that for a Pod which only waits for its turn: in a burst, to say so would slow every start.
	quietQueue = 10 * time.Second

	// eventDelay keeps routine events from competing with the start that they describe.
	eventDelay = 3 * time.Second
)

// keepReporting writes the Pod's status whenever it is out of date.
func (w *worker) keepReporting(ctx context.Context) {
	quiet := time.After(quietStart)
	for {
		pod, state, changed := w.watch()
		status := state.status(pod, w.node.HostIP, time.Now())
		news := holds(&status, corev1.PodReady) || isFinal(status.Phase) || state.obstacle() != nil
		if news {
			quiet = nil
		}
		// A Pod that is being deleted is about to vanish, and its last moments interest nobody.
		var again <-chan time.Time
		if quiet == nil && !w.deleted.fired() {
			if err := w.write(ctx, pod, status); err == nil {
				w.reported(changed)
			} else if ctx.Err() == nil {
				if !apierrors.IsConflict(err) { // A conflict means that a newer Pod is on its way.
					log.FromContext(ctx).Error(err, "Reporting a Pod")
				}
				again = time.After(time.Second)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-again:
		case <-quiet:
			if quiet = nil; w.starting.Load() && time.Since(state.startTime) < quietQueue {
				quiet = time.After(quietStart)
			}
		}
	}
}

// report writes the Pod's status now.
func (w *worker) report(ctx context.Context) error {
	pod, state, _ := w.watch()
	return w.write(ctx, pod, state.status(pod, w.node.HostIP, time.Now()))
}

func (w *worker) write(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	update := *pod
	update.Status = status
	written, err := w.node.API.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &update, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("writing the Pod's status: %w", err)
	}
	w.observe(written)
	return nil
}

// newer orders two versions of one Pod: its watch may trail the reply to a write.
func newer(a, b *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err != nil || order > 0
}

func (w *worker) warn(reason, message string) {
	w.node.Events.Event(w.current(), corev1.EventTypeWarning, reason, message)
}

// note records a routine event, unless nobody is there to read it: the Pod is a pool's, or over at once.
func (w *worker) note(reason, message string) {
	if isPoolMember(w.current()) {
		return
	}
	time.AfterFunc(eventDelay, func() {
		if !w.deleted.fired() {
			w.node.Events.Event(w.current(), corev1.EventTypeNormal, reason, message)
		}
	})
}
