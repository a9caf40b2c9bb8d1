// Package sandbox gives each Sandbox its Pod, Service and volumes, and carries out pauses.
//
// decide plans a step from what was observed, report turns it into status, and the reconciler does
// both. memory.go holds the protocol that pause, resume and fork rest on.
package sandbox

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const (
	// workers mostly wait on the API server, so there are many more than processors.
	workers = 64
	// maxRetryDelay bounds how long a Sandbox overlooks that, say, its quota has been raised.
	maxRetryDelay = 30 * time.Second

	// extraPodIndex finds, by their Sandbox's UID, Pods that are not named after it.
	extraPodIndex = "sandbox.extraPod"
	// nodeIndex finds Pods by their node.
	nodeIndex = "sandbox.node"
	// snapshotIndex finds Sandboxes by paddockv1.AwaitedSnapshots.
	snapshotIndex = "sandbox.startingSnapshot"
)

// Setup adds the Sandbox controller to mgr, which must come from kubemanager.New.
func Setup(mgr manager.Manager, clusterDomain string) error {
	err := errors.Join(
		kube.Index(mgr, &corev1.Pod{}, extraPodIndex, func(pod *corev1.Pod) string {
			if owner := metav1.GetControllerOfNoCopy(pod); isSandbox(owner) && owner.Name != pod.Name {
				return string(owner.UID)
			}
			return ""
		}),
		kube.Index(mgr, &corev1.Pod{}, nodeIndex, func(pod *corev1.Pod) string { return pod.Spec.NodeName }),
		mgr.GetFieldIndexer().IndexField(context.Background(), &agentsv1.Sandbox{}, snapshotIndex, func(obj client.Object) []string {
			return paddockv1.AwaitedSnapshots(obj.(*agentsv1.Sandbox))
		}),
	)
	if err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(), clusterDomain: clusterDomain}
	return builder.ControllerManagedBy(mgr).
		Named("sandbox").
		Watches(&agentsv1.Sandbox{}, &relabelDelayer{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(ownerOrSameName)).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(ownerOrSameName)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &agentsv1.Sandbox{}, handler.OnlyControllerOwner())).
		Watches(&paddockv1.SandboxSnapshot{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, snap client.Object) []reconcile.Request {
			return kube.Requests(ctx, r.cache, &agentsv1.SandboxList{}, snap.GetNamespace(), snapshotIndex, snap.GetName())
		})).
		Watches(&networkingv1.NetworkPolicy{}, handler.EnqueueRequestsFromMapFunc(r.selectedBy), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, maxRetryDelay),
		}).
		Complete(r)
}

// ownerOrSameName also wakes the Sandbox that could adopt an object, or is blocked by it.
func ownerOrSameName(_ context.Context, obj client.Object) []reconcile.Request {
	key := client.ObjectKeyFromObject(obj)
	if owner := metav1.GetControllerOfNoCopy(obj); isSandbox(owner) {
		key.Name = owner.Name
	}
	return []reconcile.Request{{NamespacedName: key}}
}
