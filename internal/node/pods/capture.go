package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/node/snapshot"
)

const reasonUnresponsive = "KernelUnresponsive"

// Capture implements snapshot.Sources. It waits for a sandbox that is starting.
func (m *Manager) Capture(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (snapshot.Contents, error) {
	w := m.worker(object.Spec.Source.PodUID)
	if w == nil || !isSource(w.current(), object) {
		return snapshot.Contents{}, snapshot.ErrSourceUnavailable
	}
	r, err := w.awaitRunning(ctx)
	if err != nil {
		return snapshot.Contents{}, err
	}
	stores, err := r.stores()
	if err != nil {
		return snapshot.Contents{}, fmt.Errorf("measuring the sandbox: %w", err)
	}
	done, err := m.node.Space.Promise(ctx, dir, object.Namespace, stores.CheckpointBytes())
	if err != nil {
		return snapshot.Contents{}, err
	}
	defer done()
	contents := r.record.Contents
	contents.MemoryBytes = stores.MemoryBytes()

	// A save that stalls is left to end by itself: its freeze must reach the sandbox before the thaw,
	// and its limits must stay lifted.
	progressing, stop := r.sandbox.WhileProgressing(context.WithoutCancel(ctx))
	defer stop()
	saved := make(chan error, 1)
	go func() {
		r.capture.Lock()
		defer r.capture.Unlock()
		if progressing.Err() == nil { // Otherwise its Release may have come already.
			saved <- r.save(ctx, object, dir)
		}
	}()
	select {
	case err = <-saved:
	case <-progressing.Done():
		err = context.Cause(progressing)
		r.reportUnresponsive(err)
	}
	if err != nil {
		return snapshot.Contents{}, fmt.Errorf("saving the sandbox: %w", err)
	}
	return contents, nil
}

// reportUnresponsive keeps the Pod from being Ready until the save that has stalled is over.
func (r *run) reportUnresponsive(cause error) {
	r.w.warn(reasonUnresponsive, "While it was being saved, "+cause.Error())
	r.w.update(func(s *state) { s.unresponsive = true })
	go func() {
		r.capture.Lock()
		defer r.capture.Unlock()
		r.w.update(func(s *state) { s.unresponsive = false })
	}()
}

// save needs r.capture.
func (r *run) save(ctx context.Context, object *paddock.SandboxSnapshot, dir string) error {
	if _, moving := object.Annotations[paddock.MoveAnnotation]; moving && r.frozenBy == "" {
		r.letCallsFinish(ctx)
	}
	if object.Spec.Purpose == paddock.PurposePause {
		if err := r.freezeFor(object.UID); err != nil {
			return err
		}
	} else if r.frozenBy == "" {
		r.stillness.Add(1)
		defer r.stillness.Add(1)
	}
	defer r.limit()
	if err := r.sandbox.LiftLimits(r.w.limits()); err != nil {
		return fmt.Errorf("lifting its limits: %w", err)
	}
	return r.sandbox.Checkpoint(r.alive, dir) // The kernel would go on saving if ctx ended.
}

// Release implements snapshot.Sources. A sandbox that has stalled is thawed whenever it goes on, and
// does not keep the failure of its snapshot from being reported.
func (m *Manager) Release(pod, snapshot types.UID) {
	const maxWait = 5 * time.Second
	w := m.worker(pod)
	if w == nil {
		return
	}
	w.mu.Lock()
	r := w.run
	w.mu.Unlock()
	if r == nil {
		return
	}
	thawed := make(chan struct{})
	go func() {
		defer close(thawed)
		r.thaw(snapshot)
	}()
	select {
	case <-thawed:
	case <-time.After(maxWait):
	}
}

// isSource keeps a snapshot from reaching any Pod but that of the Sandbox which it names, since
// permission to take it was checked against that name.
func isSource(pod *corev1.Pod, object *paddock.SandboxSnapshot) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return pod.Namespace == object.Namespace && owner != nil &&
		owner.Name == object.Spec.SandboxName && owner.UID == object.Spec.Source.SandboxUID
}

func (w *worker) awaitRunning(ctx context.Context) (*run, error) {
	for {
		w.mu.Lock()
		r, phase, obstacle, starting, changed := w.run, w.state.phase(w.pod), w.state.obstacle(), w.state.isStarting(), w.changed
		w.mu.Unlock()
		switch {
		case isFinal(phase) || w.deleted.fired():
			return nil, snapshot.ErrSourceUnavailable
		case r != nil && phase == corev1.PodRunning && !starting:
			return r, nil
		case obstacle != nil:
			return nil, fmt.Errorf("%w: %s", snapshot.ErrSourceUnavailable, obstacle.Message)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-changed:
		}
	}
}

// letCallsFinish spares the callers of a sandbox that moves, who did not ask for it. The front door
// is holding new calls back by now. A terminal or a long command is not waited out.
func (r *run) letCallsFinish(ctx context.Context) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = r.containers[0].agent.AwaitQuiet(ctx)
}

// freezePath names the snapshot that holds the sandbox frozen, for the next daemon.
func freezePath(dir string) string { return filepath.Join(dir, "frozen") }

// readFreeze also looks in the Pod's directory, where a daemon from before an upgrade left its marker.
func (r *run) readFreeze() (types.UID, error) {
	holder, err := os.ReadFile(freezePath(r.stateDir))
	if err != nil {
		holder, err = os.ReadFile(freezePath(r.w.dir))
	}
	return types.UID(holder), err
}

func (r *run) forgetFreeze() error {
	return errors.Join(os.RemoveAll(freezePath(r.w.dir)), os.RemoveAll(freezePath(r.stateDir)))
}

// freezeFor needs r.capture. If another pause holds the sandbox, this one takes over from it. A Pod
// that is being deleted is frozen only for the disk, which it could fill in its grace period.
func (r *run) freezeFor(snapshot types.UID) error {
	if err := os.WriteFile(freezePath(r.stateDir), []byte(snapshot), 0o600); err != nil {
		return err
	}
	r.w.mu.Lock()
	wasFrozen, tooLate := r.frozenBy != "", r.w.deleted.fired() && snapshot != fullDisk
	if !tooLate {
		r.frozenBy = snapshot
	}
	r.w.mu.Unlock()
	switch {
	case tooLate:
		return errors.New("the Pod is being deleted")
	case wasFrozen:
		return nil
	}
	r.stillness.Add(1)
	return r.sandbox.Freeze(r.alive)
}

func (r *run) thaw(snapshot types.UID) {
	r.capture.Lock()
	defer r.capture.Unlock()
	r.thawFor(snapshot)
}

// thawFor needs r.capture.
func (r *run) thawFor(snapshot types.UID) {
	r.w.mu.Lock()
	held := r.frozenBy == snapshot && (snapshot == fullDisk || !r.w.deleted.fired())
	if held {
		r.frozenBy = ""
	}
	r.w.mu.Unlock()
	if !held {
		return
	}
	err := r.sandbox.Thaw(r.alive)
	if err == nil {
		err = r.forgetFreeze()
	}
	if err != nil && r.alive.Err() == nil {
		log.FromContext(r.alive).Error(err, "Thawing a sandbox")
	}
	r.stillness.Add(1)
}

// recallFreeze finds out whether an earlier daemon left the sandbox frozen. It may have died between
// noting a freeze and making it, and thawing what is not frozen would crash it. No call to gVisor
// tells a frozen sandbox from a running one, so the agent is asked.
func (r *run) recallFreeze() {
	const patience = 5 * time.Second
	holder, err := r.readFreeze()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.alive, patience)
	defer cancel()
	if _, err := call(ctx, r.containers[0], r.containers[0].agent.Process.List, &processpb.ListRequest{}); err == nil {
		_ = r.forgetFreeze()
		return
	}
	r.frozenBy = holder
	r.stillness.Add(1)
}

// thawIfOrphaned releases an adopted sandbox whose pause failed or was called off meanwhile.
func (r *run) thawIfOrphaned() {
	r.w.mu.Lock()
	holder := r.frozenBy
	r.w.mu.Unlock()
	if holder != "" && !r.w.node.Snapshots.IsWanted(r.alive, holder) {
		r.thaw(holder)
	}
}
