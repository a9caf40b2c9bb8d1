package sandbox

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

const (
	idleWorkers = 8
	// idleTimeout keeps a node that is down from holding up the sandboxes of the others.
	idleTimeout = 5 * time.Second
)

// SetupIdle adds the controller that pauses Sandboxes which ask for it, once nobody has used them for
// a while. It has workers of its own, since it waits for nodes.
func SetupIdle(mgr manager.Manager, nodes *nodeapi.Dialer) error {
	c := mgr.GetClient()
	return builder.ControllerManagedBy(mgr).
		Named("idle").
		For(&agentsv1.Sandbox{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
			return paddockv1.IdleLimit(obj.(*agentsv1.Sandbox)) > 0
		}))).
		WithOptions(controller.Options{MaxConcurrentReconciles: idleWorkers, ReconciliationTimeout: idleTimeout}).
		Complete(reconcile.AsReconciler(c, idleReconciler{c, nodes}))
}

type idleReconciler struct {
	client client.Client
	nodes  *nodeapi.Dialer
}

func (r idleReconciler) Reconcile(ctx context.Context, sb *agentsv1.Sandbox) (reconcile.Result, error) {
	paused, wake := decideIdle(sb, time.Now())
	if paused == nil {
		return reconcile.Result{RequeueAfter: wake}, nil
	}
	idle, err := r.nodes.Idle(ctx, sb.Status.NodeName, client.ObjectKey{Namespace: sb.Namespace, Name: sb.PodName()})
	if err != nil {
		return reconcile.Result{}, err
	}
	if left := paddockv1.IdleLimit(sb) - idle; left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	return reconcile.Result{}, kube.IgnoreOutdated(r.client.Patch(ctx, paused, kube.LockedPatch(sb)))
}

// decideIdle returns what sb should become if its node has seen no use either, or else when to look
// again. Zero means at its next change.
func decideIdle(sb *agentsv1.Sandbox, now time.Time) (paused *agentsv1.Sandbox, wake time.Duration) {
	limit := paddockv1.IdleLimit(sb)
	if limit == 0 || sb.DeletionTimestamp != nil || !sb.Is(agentsv1.SandboxConditionReady) || paddockv1.MovingTo(sb) != "" {
		return nil, 0
	}
	// A start, a resume, a move and a pause that failed each set the clock back. Their times are
	// rounded down to a second.
	for _, c := range sb.Status.Conditions {
		wake = max(wake, c.LastTransitionTime.Add(time.Second+limit).Sub(now))
	}
	if wake > 0 {
		return nil, wake
	}
	return paddock.Pausing(sb), 0
}
