package pods

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A sandbox can tell the next daemon what it is doing, but not that it has ended or replaced another.
// So from such an event until the API server has it, the Pod's status is kept in a file as well.
// Without that, a Job that finished during an outage would run again.

func unreportedPath(dir string) string { return filepath.Join(dir, "status.json") }

// recall returns the state that the previous daemon left, and whether it is still to be reported.
func recall(pod *corev1.Pod, dir string) (s state, unreported bool) {
	kept := corev1.Pod{Spec: pod.Spec}
	text, err := os.ReadFile(unreportedPath(dir))
	if unreported = err == nil && json.Unmarshal(text, &kept.Status) == nil; unreported {
		pod = &kept
	}
	return stateFromStatus(pod, time.Now()), unreported
}

// updateForGood is update for an event that must not be forgotten.
func (w *worker) updateForGood(change func(*state)) {
	w.update(func(s *state) {
		change(s)
		w.unreported = true
	})
}

// keepUnreported needs w.mu. If the file cannot be written, the status is still on its way.
func (w *worker) keepUnreported() {
	if !w.unreported {
		return
	}
	if text, err := json.Marshal(w.state.status(w.pod, w.node.HostIP, time.Now())); err == nil {
		_ = os.WriteFile(unreportedPath(w.dir), text, 0o600)
	}
}

// reported notes that the API server has the state, unless that has changed since watch gave changed.
func (w *worker) reported(changed <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unreported && w.changed == changed {
		w.unreported = false
		_ = os.Remove(unreportedPath(w.dir))
	}
}
