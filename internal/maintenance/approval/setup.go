// Package approval approves MaintenanceRequests within the budgets of the cluster and its selectors.
//
// Each slot is entered in the MaintenanceLimit's status, under an optimistic lock, before its request
// is approved. So the budget holds even if two approvers run at once, each with a stale cache.
package approval

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// Setup adds the controllers to mgr, which must come from kubemanager.New.
func Setup(mgr manager.Manager) error {
	c := mgr.GetClient()
	r := &reporter{client: c, changed: make(chan event.GenericEvent)}
	a := &approver{client: c, cache: mgr.GetCache(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("paddock.dev/maintenance"), reporter: r}
	pass := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("maintenance-approver").
			Watches(&repairmanv1.MaintenanceLimit{}, pass).
			Watches(&repairmanv1.MaintenanceSelector{}, pass).
			Watches(&repairmanv1.MaintenanceRequest{}, pass).
			Watches(&corev1.Node{}, pass, builder.WithPredicates(predicate.Funcs{UpdateFunc: affectsBudgets})).
			Complete(a),
		builder.ControllerManagedBy(mgr).Named("maintenance-reporter").
			For(&repairmanv1.MaintenanceRequest{}).
			WatchesRawSource(source.Channel(r.changed, &handler.EnqueueRequestForObject{})).
			Complete(reconcile.AsReconciler(c, r)),
	)
}

// affectsBudgets filters out heartbeats.
func affectsBudgets(e event.UpdateEvent) bool {
	a, b := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
	return kube.NodeReady(a) != kube.NodeReady(b) || a.Spec.Unschedulable != b.Spec.Unschedulable || !maps.Equal(a.Labels, b.Labels) ||
		a.Annotations[repairmanv1.CordonedForAnnotation] != b.Annotations[repairmanv1.CordonedForAnnotation]
}
