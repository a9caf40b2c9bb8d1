// Package drain empties nodes without losing sandboxes, for a MaintenanceRequest or for evictions.
//
// A sandbox is moved, or paused in place if it cannot be, and is resumed when its node is back. All
// that a drain has to remember is in annotations on the Node and the Sandboxes, so its end is undone
// even if the request has vanished.
package drain

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

const (
	workers = 8
	// nodeIndex finds objects by nodesOf.
	nodeIndex = "drain.node"
)

// Setup adds the controller to mgr, which must come from kube.NewManager.
func Setup(mgr manager.Manager) (err error) {
	b := builder.ControllerManagedBy(mgr).Named("maintenance-drain").For(&corev1.Node{})
	for _, kind := range []client.Object{&repairmanv1.MaintenanceRequest{}, &agentsv1.Sandbox{}, &corev1.Pod{}, &paddockv1.SandboxSnapshot{}} {
		err = errors.Join(err, mgr.GetFieldIndexer().IndexField(context.Background(), kind, nodeIndex, nodesOf))
		b.Watches(kind, handler.EnqueueRequestsFromMapFunc(drainsOf))
	}
	r := &reconciler{client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader()}
	return errors.Join(err, b.WithOptions(controller.Options{MaxConcurrentReconciles: workers}).Complete(r))
}

// nodesOf names the nodes whose drains read an object.
func nodesOf(obj client.Object) []string {
	switch obj := obj.(type) {
	case *repairmanv1.MaintenanceRequest:
		if obj.Spec.Drain {
			return []string{obj.Spec.Name}
		}
	case *agentsv1.Sandbox:
		return markedFor(obj)
	case *corev1.Pod:
		return []string{obj.Spec.NodeName}
	case *paddockv1.SandboxSnapshot:
		if obj.Spec.Source != nil {
			return append(slices.Clip(obj.Status.Copies), obj.Spec.Source.NodeName)
		}
	}
	return nil
}

func drainsOf(_ context.Context, obj client.Object) (drains []reconcile.Request) {
	nodes := nodesOf(obj)
	if sb, ok := obj.(*agentsv1.Sandbox); ok { // It is also read through its Pod.
		nodes = append(nodes, sb.Status.NodeName)
	}
	for _, node := range nodes {
		if node != "" {
			drains = append(drains, reconcile.Request{Name: node})
		}
	}
	return drains
}
