package template

import (
	"context"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

// Setup adds the SandboxTemplate controller to mgr.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&extv1.SandboxTemplate{}).
		Owns(&networkingv1.NetworkPolicy{}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), reconciler{mgr.GetClient()}))
}

type reconciler struct {
	client client.Client
}

func (r reconciler) Reconcile(ctx context.Context, t *extv1.SandboxTemplate) (reconcile.Result, error) {
	switch {
	case !t.DeletionTimestamp.IsZero():
		return reconcile.Result{}, nil
	case Managed(t):
		return reconcile.Result{}, EnsurePolicy(ctx, r.client, t)
	}
	policy := policyOf(t)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(policy), policy)
	if err == nil && belongsTo(policy, t) {
		err = r.client.Delete(ctx, policy, client.Preconditions{UID: &policy.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("deleting NetworkPolicy %q: %w", policy.Name, err)
	}
	return reconcile.Result{}, nil
}
