package pods

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/snapshot"
)

// origin is the snapshot or checkpoint that a sandbox starts from. It stays open, with memory reserved
// for it, until the last page is loaded.
type origin struct {
	*snapshot.Snapshot
	// filesOnly starts a new kernel on its files.
	filesOnly bool
	// attempt and cause are set for a recovery.
	attempt attempt
	cause   *corev1.ContainerStateTerminated

	// recording is done once it is the Pod's first checkpoint.
	recording     sync.WaitGroup
	releaseMemory func() // may be nil
	// forget, unless it is nil, removes that checkpoint after a start that has failed.
	forget func()
}

func (o *origin) close() {
	o.recording.Wait()
	if o.Close(); o.releaseMemory != nil {
		o.releaseMemory()
	}
}

// failed describes an error of starting from o.
func (o *origin) failed(pod *corev1.Pod, err error) error {
	if o.cause != nil {
		return &attemptError{o.attempt, died, o.cause, err}
	}
	return restoreFailed(pod, err)
}

// openOrigin returns nil for a cold start.
func (w *worker) openOrigin(ctx context.Context, pod *corev1.Pod, r recovery) (*origin, error) {
	v := w.current()
	if v.state.hasRun() && w.node.Snapshots.HasPauseOf(ctx, w.uid) {
		return nil, &waitingError{reason: reasonCreating, error: errors.New("the sandbox has been saved for a pause")}
	}
	if r.cause != nil {
		return w.openCheckpoint(pod, r)
	}
	// A Pod that lost its memory has said so. It goes back to a named snapshot, which serves as its
	// image, but never to the moment of an old pause or fork.
	name := pod.Annotations[paddock.SnapshotAnnotation]
	if earlier := v.state.restoredFrom; name == "" || earlier != "" && earlier != paddock.PurposeNamed {
		return nil, nil
	}
	saved, err := w.node.Snapshots.Open(ctx, types.NamespacedName{Namespace: pod.Namespace, Name: name})
	if err != nil {
		return nil, restoreFailed(pod, err)
	}
	from := &origin{Snapshot: saved}
	if err := w.useSnapshot(ctx, pod, from); err != nil {
		saved.Close()
		return nil, restoreFailed(pod, err)
	}
	return from, nil
}

// useSnapshot decides how a Pod starts from its snapshot, and begins to make that its first checkpoint.
func (w *worker) useSnapshot(ctx context.Context, pod *corev1.Pod, from *origin) error {
	recovering := from.Purpose == paddock.PurposeRecovery
	wantsFiles := from.FilesOnly || pod.Annotations[paddock.EndProcessesAnnotation] != "" || recovering && !mayHaveMemory(pod, from.Contents, false)
	// An earlier release's snapshot has to be restored, and then has its processes ended.
	from.filesOnly = wantsFiles && w.node.Runtime.HasFiles(from.Dir)
	switch {
	case recovering && wantsFiles && !from.filesOnly:
		return errors.New("it cannot start without its memory, which is out of date")
	case !from.filesOnly && !w.node.Runtime.Has(from.Build):
		return fmt.Errorf("this node lacks the gVisor build %s that took it", from.Build)
	}
	if err := errors.Join(matches(pod, from.Containers), w.node.Network.CheckConfined(pod.UID, from.Confinement)); err != nil {
		return err
	}
	owner, _ := ownerOf(pod)
	if !w.node.isCheckpointed(pod) && !recovering {
		w.node.Snapshots.ForgetSnapshot(owner, from.UID)
		return nil
	}
	id, commit, err := w.node.Snapshots.RecordStart(owner, w.uid, from.Snapshot, from.filesOnly, w.node.historyBytes(pod))
	if recovering {
		from.attempt, from.cause = attempt{id, from.filesOnly}, podDeleted()
	} else if !w.current().state.hasRun() {
		from.forget = func() { w.node.Snapshots.ForgetStart(owner, id) }
	}
	from.recording.Go(func() {
		if err == nil {
			err = commit()
		}
		if err != nil { // Its first periodic checkpoint makes up for that.
			log.FromContext(ctx).Error(err, "Keeping a Pod's snapshot as a checkpoint")
		}
	})
	return nil
}

// matches checks that a Pod has the containers of a snapshot. runsc compares their users and mounts.
func matches(pod *corev1.Pod, saved []paddock.SnapshotContainer) error {
	var have, want []string
	for _, c := range startOrder(pod) {
		have = append(have, c.Name+"="+c.Image)
	}
	for _, c := range saved {
		want = append(want, c.Name+"="+c.Image)
	}
	if !slices.Equal(have, want) {
		return fmt.Errorf("it holds the containers %v, and the Pod has %v", want, have)
	}
	return nil
}

func restoreFailed(pod *corev1.Pod, err error) error {
	name := pod.Annotations[paddock.SnapshotAnnotation]
	err = fmt.Errorf("snapshot %q cannot be restored: %w", name, err)
	if replacedAtOnce(pod) {
		return &waitingError{reason: paddock.PodReasonRestoreFailed, error: err}
	}
	return &fatalError{paddock.PodReasonRestoreFailed, err}
}

// replacedAtOnce reports whether failing the Pod would only bring another like it, with no pause between.
func replacedAtOnce(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.Contains([]string{"ReplicaSet", "ReplicationController", "StatefulSet"}, owner.Kind)
}
