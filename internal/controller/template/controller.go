// Package template keeps each SandboxTemplate's NetworkPolicy.
package template

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/template"
)

// Setup adds the SandboxTemplate controller to mgr.
func Setup(mgr manager.Manager) error {
	c := mgr.GetClient()
	return builder.ControllerManagedBy(mgr).
		For(&extv1.SandboxTemplate{}).
		Owns(&networkingv1.NetworkPolicy{}).
		Complete(reconcile.AsReconciler(c, reconciler{c}))
}

type reconciler struct{ client client.Client }

func (r reconciler) Reconcile(ctx context.Context, t *extv1.SandboxTemplate) (reconcile.Result, error) {
	switch {
	case !t.DeletionTimestamp.IsZero():
		return reconcile.Result{}, nil
	case template.Managed(t):
		return reconcile.Result{}, template.EnsurePolicy(ctx, r.client, t)
	}
	return reconcile.Result{}, template.DeletePolicy(ctx, r.client, t)
}
