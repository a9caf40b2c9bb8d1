package drain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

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
	v.tenants, err = r.tenants(ctx, pods.Items, marked.Items)
	return v, err
}

func (r *reconciler) list(ctx context.Context, list client.ObjectList, node string) error {
	return r.cache.List(ctx, list, client.MatchingFields{nodeIndex: node}, client.UnsafeDisableDeepCopy)
}

// tenants pairs Pods with their Sandboxes.
func (r *reconciler) tenants(ctx context.Context, pods []corev1.Pod, marked []agentsv1.Sandbox) ([]tenant, error) {
	byName := map[string]tenant{}
	for i := range marked {
		byName["Sandbox "+nameOf(&marked[i])] = tenant{sandbox: &marked[i]}
	}
	for i := range pods {
		pod := &pods[i]
		sb, err := sandboxOf(ctx, pod, r.cache, r.live)
		switch {
		case err != nil:
			return nil, err
		case sb == nil:
			byName["Pod "+nameOf(pod)] = tenant{pod: pod}
		default:
			byName["Sandbox "+nameOf(sb)] = tenant{pod, sb}
		}
	}
	tenants := make([]tenant, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		tenants = append(tenants, byName[name])
	}
	return tenants, nil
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
