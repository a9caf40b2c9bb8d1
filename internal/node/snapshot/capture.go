package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// settle brings a snapshot to Ready or failed. A daemon may have died at any earlier line of it.
func (k *Keeper) settle(ctx context.Context, e *entry) {
	dir := k.path(e.object.UID)
	ready := readiness(e.object)
	if ready != nil && ready.Status != metav1.ConditionTrue {
		e.err = errors.New(ready.Message)
		close(e.written)
		k.discard(ctx, e.object)
		return
	}

	e.manifest, e.err = readManifest(dir)
	captureNow := ready == nil && e.err != nil
	if captureNow {
		e.manifest, e.err = k.capture(ctx, e.object, dir)
	}
	close(e.written) // Forks start from the page cache while the disk catches up.
	if ready != nil {
		return
	}

	err := e.err
	if captureNow && err == nil {
		err = e.manifest.commit(dir)
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		k.discard(ctx, e.object)
	}
	k.report(ctx, e.object, e.manifest, err)
}

func (k *Keeper) capture(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*manifest, error) {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	if object.Spec.Source.SnapshotUID != "" {
		return k.copy(ctx, object, dir)
	}
	contents, err := k.sources.Capture(ctx, object, dir)
	if err != nil {
		return nil, err
	}
	return describe(dir, contents, time.Now())
}

// copy captures a paused sandbox, which is nothing but its pending snapshot.
func (k *Keeper) copy(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*manifest, error) {
	select {
	case <-k.swept:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	original := k.find(object.Spec.Source.SnapshotUID)
	if original == nil || original == k.find(object.UID) || original.object.Namespace != object.Namespace {
		return nil, fmt.Errorf("%w, and this node has no snapshot of it", ErrSourceUnavailable)
	}
	from, err := k.whenWritten(ctx, original)
	if err != nil {
		return nil, err
	}
	return original.manifest, original.manifest.link(from.Dir, dir)
}

func setOutcome(status *paddock.SandboxSnapshotStatus, m *manifest, err error) {
	ready := metav1.Condition{Type: paddock.SnapshotConditionReady, Status: metav1.ConditionFalse}
	switch {
	case errors.Is(err, ErrSourceUnavailable):
		ready.Reason, ready.Message = paddock.SnapshotReasonSourceUnavailable, err.Error()
	case err != nil:
		ready.Reason, ready.Message = paddock.SnapshotReasonCaptureFailed, err.Error()
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, paddock.SnapshotReasonCaptured, "The snapshot is on disk"
		status.CapturedAt = &metav1.Time{Time: m.CapturedAt}
		status.SizeBytes, status.Runtime, status.Containers = m.sizeBytes(), m.Build, m.Containers
	}
	meta.SetStatusCondition(&status.Conditions, ready)
}

// report writes the outcome, however long the API server takes to accept it.
func (k *Keeper) report(ctx context.Context, object *paddock.SandboxSnapshot, m *manifest, failure error) {
	latest := object
	for ctx.Err() == nil && latest.UID == object.UID {
		if ready := readiness(latest); ready != nil {
			if ready.Status != metav1.ConditionTrue { // Someone else gave up on it, and that stands.
				k.discard(ctx, object)
			}
			return
		}
		update := latest.DeepCopy()
		setOutcome(&update.Status, m, failure)
		err := k.client.Status().Update(ctx, update)
		if apierrors.IsConflict(err) {
			fresh := &paddock.SandboxSnapshot{}
			if err = k.client.Get(ctx, client.ObjectKeyFromObject(object), fresh); err == nil {
				latest = fresh
				continue
			}
		}
		if client.IgnoreNotFound(err) == nil {
			return
		}
		log.FromContext(ctx).Error(err, "Reporting a snapshot", "snapshot", client.ObjectKeyFromObject(object))
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// readiness is nil until the capture has ended.
func readiness(object *paddock.SandboxSnapshot) *metav1.Condition {
	return meta.FindStatusCondition(object.Status.Conditions, paddock.SnapshotConditionReady)
}
