package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/snapshot"
)

// fatalError fails the Pod. Any other error of a boot is retried.
type fatalError struct {
	reason string
	error
}

// waitingError is why a container, or with no name every container, cannot start yet.
type waitingError struct {
	container, reason string
	error
}

func (e *waitingError) Unwrap() error { return e.error }

// boot starts a sandbox for the Pod, from its snapshot if it has one. The sandbox's agents are
// listening when it returns, and no command has been started.
func (w *worker) boot(ctx, wanted context.Context) (_ *run, err error) {
	if err := w.node.Memory.Check(ctx); err != nil {
		return nil, &waitingError{reason: reasonMemoryPressure, error: err}
	}
	gvisor.ExpectStart()
	pod, began := w.current(), time.Now()
	if err := w.clear(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = errors.Join(err, w.clear())
		}
	}()

	// For a fork, this much overlaps the capture.
	attachment, err := w.node.Network.Attach(wanted, pod)
	if err != nil {
		return nil, fmt.Errorf("attaching to the network: %w", err)
	}
	defer attachment.Close()
	w.update(func(s *state) { s.ip = attachment.IP.String() })
	if err := w.prepareVolumes(wanted); err != nil {
		return nil, err
	}

	origin, err := w.origin(wanted, pod)
	if err != nil {
		return nil, restoreFailed(pod, err)
	}
	var contents snapshot.Contents
	var checkpoint string
	if origin != nil {
		defer func() {
			if err != nil { // Otherwise it is the run's to close.
				origin.Close()
			}
		}()
		contents, checkpoint = origin.Contents, origin.Dir
		err = w.pullSaved(wanted, pod, contents)
	} else {
		contents, err = w.pull(wanted, pod)
	}
	if err != nil {
		return nil, err
	}
	images, err := w.images(contents)
	if err != nil {
		return nil, err
	}
	spec, err := w.describe(wanted, pod, images, attachment.IP)
	for _, c := range spec.Containers {
		defer c.Log.Close()
	}
	if err != nil {
		return nil, err
	}
	spec.Build, spec.NetworkNamespace = contents.Build, attachment.Path

	releaseMemory := func() {}
	if origin != nil {
		if releaseMemory, err = w.node.Memory.Reserve(wanted, contents.MemoryBytes); err != nil {
			return nil, restoreFailed(pod, err)
		}
		defer func() {
			if err != nil {
				releaseMemory()
			}
		}()
	}
	w.starting.Store(true)
	defer w.starting.Store(false)
	endTurn, prepared := w.node.turns.take(wanted, pod), time.Now()
	sandbox, err := w.node.Host.Start(wanted, spec, checkpoint)
	endTurn()
	if err != nil {
		if err = cmp.Or(w.outOfMemory(), err); origin != nil {
			err = restoreFailed(pod, err)
		}
		return nil, err
	}
	log.FromContext(ctx).Info("Started a sandbox", "restored", origin != nil, "preparing", prepared.Sub(began), "runsc", time.Since(prepared))
	record := record{Contents: contents}
	if origin != nil {
		record.RestoredFrom = origin.Purpose
	}
	if err := record.write(w.dir); err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	r := w.newRun(ctx, sandbox, record, images, attachment.IP)
	r.origin, r.releaseMemory = origin, releaseMemory
	return r, nil
}

// clear removes an earlier sandbox, or what there is of one.
func (w *worker) clear() error {
	if _, err := os.Stat(w.dir); errors.Is(err, os.ErrNotExist) {
		return os.MkdirAll(w.dir, 0o700)
	}
	return errors.Join(removeRecord(w.dir), gvisor.Remove(string(w.uid), w.dir))
}

// origin is the snapshot that the sandbox starts from, or nil for a cold start.
func (w *worker) origin(ctx context.Context, pod *corev1.Pod) (*snapshot.Snapshot, error) {
	name := pod.Annotations[paddock.SnapshotAnnotation]
	// A Pod that lost its memory has said so. It goes back to a named snapshot, which serves as its
	// image, but never to the moment of an old pause or fork.
	if earlier := w.currentState().restoredFrom; name == "" || earlier != "" && earlier != paddock.PurposeNamed {
		return nil, nil
	}
	origin, err := w.node.Snapshots.Open(ctx, types.NamespacedName{Namespace: pod.Namespace, Name: name})
	if err != nil {
		return nil, err
	}
	if w.node.Host.Has(origin.Build) {
		err = errors.Join(matches(pod, origin.Containers), w.node.Network.CheckConfined(pod.UID, origin.Confinement))
	} else {
		err = fmt.Errorf("this node lacks the gVisor build %s that took it", origin.Build)
	}
	if err != nil {
		origin.Close()
		return nil, err
	}
	return origin, nil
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

func (w *worker) images(contents snapshot.Contents) (images []*image.Image, err error) {
	for _, c := range contents.Containers {
		img, err := w.node.Images.Get(c.ImageID)
		if err != nil {
			return nil, &waitingError{c.Name, reasonPullFailed, err}
		}
		images = append(images, img)
	}
	return images, nil
}

func (w *worker) prepareVolumes(ctx context.Context) error {
	w.mu.Lock()
	pod, prepared := w.pod, w.volumes != nil
	w.mu.Unlock()
	if prepared {
		return nil
	}
	volumes, err := w.node.Volumes.Prepare(ctx, pod, filepath.Join(w.dir, "volumes"))
	if err != nil {
		return &waitingError{reason: reasonConfigFailed, error: err}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.volumes = volumes
	volumes.Update(w.pod)
	return nil
}
