package snapshot

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

// neededIndex finds Pods by neededSnapshot.
const neededIndex = "snapshots.needed"

// neededSnapshot names the snapshot that a Pod's node has yet to start it from, or is "".
func neededSnapshot(pod *corev1.Pod) string {
	name := pod.Annotations[paddockv1.SnapshotAnnotation]
	if name == "" || pod.Spec.NodeName == "" || pod.Status.Phase != corev1.PodPending || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return ""
	}
	return name
}

// setupAssigner assigns a snapshot to each node that has a Pod to start from it.
func setupAssigner(mgr manager.Manager) error {
	if err := kube.Index(mgr, &corev1.Pod{}, neededIndex, neededSnapshot); err != nil {
		return err
	}
	c := mgr.GetClient()
	return builder.ControllerManagedBy(mgr).Named("snapshot-assigner").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(pod client.Object) bool {
			return neededSnapshot(pod.(*corev1.Pod)) != ""
		}))).
		Watches(&paddockv1.SandboxSnapshot{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, snap client.Object) []reconcile.Request {
			return kube.Requests(ctx, mgr.GetCache(), &corev1.PodList{}, snap.GetNamespace(), neededIndex, snap.GetName())
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, assign(ctx, c, req.NamespacedName)
		}))
}

func assign(ctx context.Context, c client.Client, key client.ObjectKey) error {
	pod, err := kube.Find[corev1.Pod](ctx, c, key.Namespace, key.Name, client.UnsafeDisableDeepCopy)
	if pod == nil || neededSnapshot(pod) == "" {
		return err
	}
	snap, err := kube.Find[paddockv1.SandboxSnapshot](ctx, c, pod.Namespace, neededSnapshot(pod), client.UnsafeDisableDeepCopy)
	if snap == nil || snap.Spec.Source == nil || snap.Failed() || snap.AssignedTo(pod.Spec.NodeName) {
		return err
	}
	return placement.Assign(ctx, c, snap, pod.Spec.NodeName)
}
