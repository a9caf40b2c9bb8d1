package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

func setOutcome(status *paddock.SandboxSnapshotStatus, node string, f *files, err error) {
	ready := metav1.Condition{Type: paddock.SnapshotConditionReady, Status: metav1.ConditionFalse}
	switch {
	case errors.Is(err, ErrSourceUnavailable):
		ready.Reason, ready.Message = paddock.SnapshotReasonSourceUnavailable, err.Error()
	case errors.Is(err, ErrNoCheckpoint):
		ready.Reason, ready.Message = paddock.SnapshotReasonCheckpointNotFound, err.Error()
	case err != nil:
		ready.Reason, ready.Message = paddock.SnapshotReasonCaptureFailed, err.Error()
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, paddock.SnapshotReasonCaptured, "The snapshot is on disk"
		status.CapturedAt = &metav1.Time{Time: f.CapturedAt}
		status.SizeBytes, status.Runtime, status.Containers = f.sizeBytes(), f.Build, f.Containers
		status.FilesOnly, status.Layers = f.FilesOnly, nil
		for _, name := range f.layerNames() {
			status.Layers = append(status.Layers, paddock.SnapshotLayer{Name: name, SizeBytes: f.Layers[name]})
		}
		setHeld(status, node, true)
	}
	meta.SetStatusCondition(&status.Conditions, ready)
}

func setHeld(status *paddock.SandboxSnapshotStatus, node string, held bool) {
	if !held {
		status.Copies = slices.DeleteFunc(status.Copies, func(holder string) bool { return holder == node })
	} else if !slices.Contains(status.Copies, node) {
		status.Copies = append(status.Copies, node)
	}
}

// updateStatus changes a snapshot's status, however long the API server takes to accept that. It returns
// the snapshot as it then is, or nil if it is no longer this node's or ctx has ended.
func (k *Keeper) updateStatus(ctx context.Context, object *paddock.SandboxSnapshot, change func(*paddock.SandboxSnapshot)) *paddock.SandboxSnapshot {
	for object != nil {
		update := object.DeepCopy()
		if change(update); equality.Semantic.DeepEqual(update.Status, object.Status) {
			return object
		}
		err := k.Client.Status().Update(ctx, update)
		if err == nil {
			return update
		}
		if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			log.FromContext(ctx).Error(err, "Reporting a snapshot", "snapshot", client.ObjectKeyFromObject(object))
			sleep(ctx, time.Second)
		}
		object = k.refresh(ctx, object)
	}
	return nil
}

// refresh reads a snapshot again, and returns nil when updateStatus does.
func (k *Keeper) refresh(ctx context.Context, object *paddock.SandboxSnapshot) *paddock.SandboxSnapshot {
	fresh := &paddock.SandboxSnapshot{}
	err := kube.Retry(ctx, wait.Backoff{Duration: time.Second}, func(err error) bool { return !apierrors.IsNotFound(err) }, func(ctx context.Context) error {
		return k.Client.Get(ctx, client.ObjectKeyFromObject(object), fresh)
	})
	if err != nil || fresh.UID != object.UID || !fresh.AssignedTo(k.Node) {
		return nil
	}
	return fresh
}
