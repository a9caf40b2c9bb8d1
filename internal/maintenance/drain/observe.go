// Package drain empties nodes without losing sandboxes, for a MaintenanceRequest or for evictions.
//
// A sandbox is moved, or paused in place if it cannot be, and is resumed when its node is back. A drain's
// state is in the Sandboxes' status and an annotation on the Node, so it is undone even if its request
// has been deleted.
package drain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

const (
	workers = 8
	// nodeIndex finds objects by nodesOf.
	nodeIndex = "drain.node"
)

// Setup adds the controller to mgr, which must come from kubemanager.New.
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
		return slices.DeleteFunc([]string{attempt(obj).NodeName, heldOn(obj)}, func(node string) bool { return node == "" })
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

// observe runs at each change to a Pod, so for a node that is not being drained it reads next to nothing.
func (r *reconciler) observe(ctx context.Context, name string) (v view, err error) {
	var (
		requests  repairmanv1.MaintenanceRequestList
		marked    agentsv1.SandboxList
		pods      corev1.PodList
		snapshots paddockv1.SandboxSnapshotList
	)
	v = view{now: time.Now(), name: name}
	v.node, err = kube.Find[corev1.Node](ctx, r.cache, "", name, client.UnsafeDisableDeepCopy)
	if err := errors.Join(err, r.list(ctx, &requests, name), r.list(ctx, &marked, name)); err != nil {
		return v, err
	}
	for i := range requests.Items {
		if request := &requests.Items[i]; request.Active() && (v.request == nil || request.Name < v.request.Name) {
			v.request = request
		}
	}
	if v.request == nil && len(marked.Items) == 0 {
		return v, nil
	}
	v.peers, err = placement.ListNodes(ctx, r.cache)
	if err := errors.Join(err, r.list(ctx, &pods, name), r.list(ctx, &snapshots, name)); err != nil {
		return v, err
	}
	v.snapshots = snapshots.Items
	v.occupants, err = r.occupants(ctx, pods.Items, marked.Items)
	return v, err
}

func (r *reconciler) list(ctx context.Context, list client.ObjectList, node string) error {
	return r.cache.List(ctx, list, client.MatchingFields{nodeIndex: node}, client.UnsafeDisableDeepCopy)
}

// occupants pairs Pods with their Sandboxes.
func (r *reconciler) occupants(ctx context.Context, pods []corev1.Pod, marked []agentsv1.Sandbox) ([]occupant, error) {
	byName := map[string]occupant{}
	for i := range marked {
		byName["Sandbox "+nameOf(&marked[i])] = occupant{sandbox: &marked[i]}
	}
	for i := range pods {
		pod := &pods[i]
		sb, err := sandboxOf(ctx, pod, r.cache, r.live)
		switch {
		case err != nil:
			return nil, err
		case sb == nil:
			byName["Pod "+nameOf(pod)] = occupant{pod: pod}
		default:
			byName["Sandbox "+nameOf(sb)] = occupant{pod, sb}
		}
	}
	occupants := make([]occupant, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		occupants = append(occupants, byName[name])
	}
	return occupants, nil
}

// sandboxOf returns the Sandbox whose Pod this is, from the first reader that has it, or nil.
func sandboxOf(ctx context.Context, pod *corev1.Pod, readers ...client.Reader) (*agentsv1.Sandbox, error) {
	name := sandboxName(pod)
	if name == "" {
		return nil, nil
	}
	for _, reader := range readers {
		sb, err := kube.Find[agentsv1.Sandbox](ctx, reader, pod.Namespace, name)
		if err != nil || sb != nil && metav1.IsControlledBy(pod, sb) && sb.PodName() == pod.Name {
			return sb, err
		}
	}
	return nil, nil
}
