package snapshot

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

// rollbackGrace is how long a Rollback snapshot waits for its use. Its maker deletes it sooner.
const rollbackGrace = 10 * time.Minute

// Checkpoints finds a Sandbox's checkpoint on its nodes, or fails with a refusal of package client's.
type Checkpoints interface {
	FindCheckpoint(context.Context, *agentsv1.Sandbox, paddockv1.CheckpointSelector) (agentsv1.Point, error)
}

type reconciler struct {
	// client reads its own writes. cache does not wait for them, and live asks the API server.
	client      client.Client
	cache, live client.Reader
	// admitting is locked by namespace from the count of its snapshots until one more counts.
	admitting   keymutex.KeyMutex
	checkpoints Checkpoints
}

func (r *reconciler) Reconcile(ctx context.Context, snap *paddockv1.SandboxSnapshot) (reconcile.Result, error) {
	err := r.reconcile(ctx, snap)
	if left := time.Until(snap.CreationTimestamp.Add(rollbackGrace)); err == nil && snap.Spec.Purpose == paddockv1.PurposeRollback {
		if left > 0 {
			return reconcile.Result{RequeueAfter: left}, nil
		}
		err = r.collect(ctx, snap)
	}
	return reconcile.Result{}, kube.IgnoreOutdated(err)
}

func (r *reconciler) reconcile(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	if snap.Outcome() == nil {
		if snap.Spec.Source == nil {
			return r.pin(ctx, snap)
		}
		if err := r.checkSource(ctx, snap); err != nil {
			return err
		}
	}
	switch snap.Spec.Purpose {
	case paddockv1.PurposeFork:
		return r.reconcileFork(ctx, snap)
	case paddockv1.PurposePause, paddockv1.PurposeRecovery:
		return r.collect(ctx, snap)
	}
	return nil
}

// pin fills in a new snapshot's source, which sets its node to work.
func (r *reconciler) pin(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	s, err := r.subject(ctx, snap)
	if err != nil {
		return err
	}
	if s.sandbox != nil && snap.Spec.Checkpoint != nil {
		s.checkpoint, err = r.checkpoints.FindCheckpoint(ctx, s.sandbox, *snap.Spec.Checkpoint)
		if cause, refused := paddock.RefusalOf(err); refused {
			return r.fail(ctx, snap, &refusal{string(cause.Type), cause.Message})
		} else if err != nil {
			return err
		}
	}
	source, refused := resolve(snap, s)
	var lease time.Duration
	if source != nil && snap.Spec.Fork != nil {
		node, err := kube.Find[corev1.Node](ctx, r.cache, "", source.NodeName)
		if err != nil {
			return err
		}
		lease, refused = admitFork(snap.Spec.Fork, node)
	}
	if source != nil && snap.Spec.Purpose == paddockv1.PurposeNamed {
		r.admitting.LockKey(snap.Namespace)
		defer func() { _ = r.admitting.UnlockKey(snap.Namespace) }() // It cannot fail.
		if refused, err = r.checkQuota(ctx, snap.Namespace); err != nil {
			return err
		}
	}
	if refused != nil {
		return r.fail(ctx, snap, refused)
	}
	if source == nil {
		return nil
	}
	// Not from the Sandbox's status alone, which may lack a policy that has just been written.
	view, err := confinement.Observe(ctx, r.client, s.sandbox, s.pending)
	if err != nil {
		return err
	}
	source.Confinement = new(view.Judge(s.sandbox, s.pod, s.pending).Confinement)
	patch := kube.LockedPatch(snap.DeepCopy())
	snap.Spec.Source = source
	if source.SnapshotUID != "" && s.pending.EndsProcesses(s.sandbox) {
		metav1.SetMetaDataAnnotation(&snap.ObjectMeta, paddockv1.E2BDiskOnlyAnnotation, "true")
	}
	if err := r.client.Patch(ctx, snap, patch); err != nil {
		return fmt.Errorf("filling in the source: %w", err)
	}
	if snap.Spec.Fork == nil {
		return nil
	}
	// The patch succeeds only once, so a child that is deleted is never made again.
	return r.createChildren(ctx, snap, newChild(snap, s.sandbox, lease, time.Now()))
}

// checkSource fails a capture whose Pod is gone, since its node may never have heard of it.
func (r *reconciler) checkSource(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	uid := snap.Spec.Source.PodUID
	if uid == "" {
		return nil
	}
	s, err := r.subject(ctx, snap)
	if err != nil || s.pod != nil && s.pod.UID == uid {
		return err
	}
	return r.fail(ctx, snap, unavailable("its Pod was deleted before it was captured"))
}

func (r *reconciler) subject(ctx context.Context, snap *paddockv1.SandboxSnapshot) (s subject, err error) {
	if s.sandbox, err = kube.Find[agentsv1.Sandbox](ctx, r.client, snap.Namespace, snap.Spec.SandboxName); s.sandbox == nil {
		return s, err
	}
	if s.pod, err = kube.Find[corev1.Pod](ctx, r.client, snap.Namespace, s.sandbox.PodName()); err != nil {
		return s, err
	}
	if s.pod != nil && !metav1.IsControlledBy(s.pod, s.sandbox) {
		s.pod = nil
	}
	if pending := paddockv1.PendingSnapshot(s.sandbox); pending != "" {
		if s.nodes, err = placement.ListNodes(ctx, r.cache); err != nil {
			return s, err
		}
		s.pending, err = kube.Find[paddockv1.SandboxSnapshot](ctx, r.client, snap.Namespace, pending)
	}
	return s, err
}

// fail ends a capture, unless its node has just done so.
func (r *reconciler) fail(ctx context.Context, snap *paddockv1.SandboxSnapshot, why *refusal) error {
	patch := kube.LockedPatch(snap.DeepCopy())
	meta.SetStatusCondition(&snap.Status.Conditions, metav1.Condition{
		Type:               paddockv1.SnapshotConditionReady,
		Status:             metav1.ConditionFalse,
		Reason:             why.reason,
		Message:            why.message,
		ObservedGeneration: snap.Generation,
	})
	if err := r.client.Status().Patch(ctx, snap, patch); err != nil {
		return fmt.Errorf("failing the snapshot: %w", err)
	}
	return nil
}
