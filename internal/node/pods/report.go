package pods

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// startReportDelay is how long a new Pod may take to become Ready before its progress is reported.
	// Most need far less, and so cost one write.
	startReportDelay = 750 * time.Millisecond
	// queueReportDelay is that for a Pod which only waits for its turn: in a burst, to say so would slow every start.
	queueReportDelay = 10 * time.Second

	// eventDelay keeps routine events from competing with the start that they describe.
	eventDelay = 3 * time.Second
)

// keepReporting writes the Pod's status whenever it is out of date. It runs beside the loop, and
// follows its views.
func (w *worker) keepReporting(ctx context.Context) {
	delay := time.After(startReportDelay)
	for {
		v := w.current()
		pod, state := v.pod, &v.state
		status := state.status(pod, w.node.HostIP, time.Now())
		urgent := holds(&status, corev1.PodReady) || isFinal(status.Phase) || state.obstacle() != nil
		if urgent {
			delay = nil
		}
		// A Pod that is being deleted is about to go, so its status is not worth a write.
		var again <-chan time.Time
		if delay == nil && !v.deleted {
			if err := w.writeStatus(ctx, pod, status); err == nil && v.unreported {
				w.do(func(l *loop) { l.reported(v) })
			} else if err != nil && ctx.Err() == nil {
				if !apierrors.IsConflict(err) { // A conflict means that a newer Pod is on its way.
					log.FromContext(ctx).Error(err, "Reporting a Pod")
				}
				again = time.After(time.Second)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-v.changed:
		case <-again:
		case <-delay:
			if delay = nil; v.starting && time.Since(state.startTime) < queueReportDelay {
				delay = time.After(startReportDelay)
			}
		}
	}
}

func (w *worker) writeStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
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
	if newer(written, pod) {
		w.do(func(l *loop) { l.observe(written) })
	}
	return nil
}

// newer orders two versions of one Pod: its watch may trail the reply to a write.
func newer(a, b *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err != nil || order > 0
}

func (w *worker) warn(reason, message string) {
	w.node.Events.Event(w.current().pod, corev1.EventTypeWarning, reason, message)
}

// note records a routine event, unless nobody is there to read it: the Pod is a pool's, or over at once.
func (w *worker) note(reason, message string) {
	if isPoolMember(w.current().pod) {
		return
	}
	time.AfterFunc(eventDelay, func() {
		if v := w.current(); !v.deleted {
			w.node.Events.Event(v.pod, corev1.EventTypeNormal, reason, message)
		}
	})
}

// A sandbox can tell the next daemon what it is doing, but not that it has ended or replaced another.
// So from such an event until the API server has it, the Pod's status is kept in a file as well.
// Without that, a Job that finished during an outage would run again.

func unreportedPath(dir string) string { return filepath.Join(dir, "status.json") }

// loadState returns the state that the previous daemon left, and whether it is still to be reported.
func loadState(pod *corev1.Pod, dir string) (s state, unreported bool) {
	kept := corev1.Pod{Spec: pod.Spec}
	text, err := os.ReadFile(unreportedPath(dir))
	if unreported = err == nil && json.Unmarshal(text, &kept.Status) == nil; unreported {
		pod = &kept
	}
	return stateFromStatus(pod, time.Now()), unreported
}

// saveState ignores a failure, since the status is still on its way to the API server.
func (l *loop) saveState() {
	if text, err := json.Marshal(l.state.status(l.pod, l.node.HostIP, l.now)); err == nil {
		_ = os.WriteFile(unreportedPath(l.dir), text, 0o600)
	}
}

// reported notes that the API server has the state of a view, unless there is a later one.
func (l *loop) reported(v *view) {
	if l.current() == v {
		l.unreported = false
		_ = os.Remove(unreportedPath(l.dir))
	}
}
