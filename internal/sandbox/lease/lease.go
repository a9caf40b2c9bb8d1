// Package lease stops a Sandbox's clock while it is paused, and pauses at expiry those that ask for it.
package lease

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
)

const workers = 8

// Setup adds the controller to mgr.
func Setup(mgr manager.Manager) error {
	c := mgr.GetClient()
	return builder.ControllerManagedBy(mgr).
		Named("lease").
		For(&agentsv1.Sandbox{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
			return leased(obj.(*agentsv1.Sandbox))
		}))).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(c, reconciler{c}))
}

type reconciler struct{ client client.Client }

func (r reconciler) Reconcile(ctx context.Context, sb *agentsv1.Sandbox) (reconcile.Result, error) {
	next, wake := decide(sb, time.Now())
	if next == nil {
		return reconcile.Result{RequeueAfter: wake}, nil
	}
	return reconcile.Result{}, write(ctx, r.client, sb, next)
}

// decide returns what sb should become, or else when to look again. Zero means at its next change.
func decide(sb *agentsv1.Sandbox, now time.Time) (next *agentsv1.Sandbox, wake time.Duration) {
	end, lease := sb.Spec.ShutdownTime, paddockv1.Lease(sb)
	paused := sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
	switch {
	case !leased(sb) || sb.DeletionTimestamp != nil:
	case paused && end != nil:
		next = sb.DeepCopy()
		next.Spec.ShutdownTime = nil
	case paused:
	case end == nil && lease > 0:
		next = sb.DeepCopy()
		next.Spec.ShutdownTime = agentsv1.DeleteAt(now.Add(lease)).ShutdownTime
	case end == nil || !paddockv1.PausesAtExpiry(sb):
	case now.Before(end.Time):
		wake = end.Sub(now)
	default:
		// If the pause fails, the sandbox runs on with a new lease, and is tried again after that.
		if next = paddock.Pausing(sb); next != nil {
			next.Spec.ShutdownTime = nil
			next.Annotations[paddockv1.ExpiryPauseAnnotation] = paddockv1.PendingSnapshot(next)
		}
	}
	return next, wake
}

func leased(sb *agentsv1.Sandbox) bool {
	return paddockv1.Lease(sb) > 0 || paddockv1.PausesAtExpiry(sb)
}

// PausedByExpiry reports whether sb is in a pause that its expiry began.
func PausedByExpiry(sb *agentsv1.Sandbox) bool {
	pending := paddockv1.PendingSnapshot(sb)
	return pending != "" && pending == sb.Annotations[paddockv1.ExpiryPauseAnnotation]
}

// Wake begins to resume a paused Sandbox, unless that has changed since it was read.
func Wake(ctx context.Context, c client.Writer, sb *agentsv1.Sandbox) error {
	next := sb.DeepCopy()
	next.Spec.OperatingMode = agentsv1.SandboxOperatingModeRunning
	if leased(sb) {
		next.Spec.ShutdownTime = nil
	}
	return write(ctx, c, sb, next)
}

// write takes a lost race for success, since the change that won it is looked at in its turn.
func write(ctx context.Context, c client.Writer, from, to *agentsv1.Sandbox) error {
	err := c.Patch(ctx, to, client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
