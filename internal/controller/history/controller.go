// Package history removes from nodes the checkpoints of Sandboxes that have no use for them. The server
// does so because a node may not read Sandboxes, and cannot tell a deletion from a pause.
package history

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

const (
	workers = 4
	// sweepDelay lets one look at a node follow many deletions.
	sweepDelay    = time.Second
	sweepInterval = time.Hour
	sweepTimeout  = time.Minute
	maxRetryDelay = 15 * time.Second
)

type nodeQueue = workqueue.TypedRateLimitingInterface[string]

// Setup adds the controller to mgr. Its keys are the names of nodes.
func Setup(mgr manager.Manager, nodes *nodeapi.Dialer) error {
	r := &reconciler{cache: mgr.GetCache(), live: mgr.GetAPIReader(), nodes: nodes}
	return builder.TypedControllerManagedBy[string](mgr).Named("history").
		Watches(&corev1.Node{}, handler.TypedFuncs[client.Object, string]{
			CreateFunc: func(_ context.Context, e event.CreateEvent, queue nodeQueue) {
				queue.AddAfter(e.Object.GetName(), sweepDelay)
			},
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue nodeQueue) {
				if !kube.NodeReady(e.ObjectOld.(*corev1.Node)) {
					queue.AddAfter(e.ObjectNew.GetName(), sweepDelay)
				}
			},
		}).
		Watches(&agentsv1.Sandbox{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue nodeQueue) {
				for _, node := range e.Object.(*agentsv1.Sandbox).Status.CheckpointNodes {
					queue.AddAfter(node, sweepDelay)
				}
			},
		}).
		// A Pod has its first checkpoint before its Sandbox's status names the node.
		Watches(&corev1.Pod{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue nodeQueue) {
				pod := e.Object.(*corev1.Pod)
				if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Sandbox" && pod.Spec.NodeName != "" {
					if sb, _ := kube.Find[agentsv1.Sandbox](ctx, r.cache, pod.Namespace, owner.Name, client.UnsafeDisableDeepCopy); sb == nil || sb.UID != owner.UID {
						queue.AddAfter(pod.Spec.NodeName, sweepDelay)
					}
				}
			},
		}).
		WithOptions(controller.TypedOptions[string]{
			MaxConcurrentReconciles: workers, ReconciliationTimeout: sweepTimeout,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[string](sweepDelay, maxRetryDelay),
		}).
		Complete(r)
}

type reconciler struct {
	cache, live client.Reader
	nodes       *nodeapi.Dialer
}

func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	node, err := kube.Find[corev1.Node](ctx, r.cache, "", name, client.UnsafeDisableDeepCopy)
	if node == nil || node.Labels[paddockv1.NodeLabel] != "true" || !kube.NodeReady(node) {
		return reconcile.Result{}, err
	}
	histories, err := r.nodes.Histories(ctx, name)
	next := sweepInterval
	for _, h := range histories {
		if removeErr := r.removeIfUnused(ctx, name, h); apierrors.IsConflict(removeErr) { // Its Pod is still ending.
			next = sweepDelay
		} else {
			err = errors.Join(err, removeErr)
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// removeIfUnused lets the cache say that a history is in use, but not that it is not.
func (r *reconciler) removeIfUnused(ctx context.Context, node string, h nodeapi.History) error {
	for _, reader := range []client.Reader{r.cache, r.live} {
		if sb, err := kube.Find[agentsv1.Sandbox](ctx, reader, h.Namespace, h.Name, client.UnsafeDisableDeepCopy); err != nil || isInUse(h, node, sb, time.Now()) {
			return err
		}
	}
	return r.nodes.RemoveHistory(ctx, node, h)
}

// isInUse keeps the history on a Sandbox's latest node, and any other for as long as a node keeps an
// earlier checkpoint. On the node before, that counts from when the Sandbox started elsewhere. sb may be nil.
func isInUse(h nodeapi.History, node string, sb *agentsv1.Sandbox, now time.Time) bool {
	if sb == nil || sb.UID != h.UID {
		return false
	}
	place, superseded := slices.Index(sb.Status.CheckpointNodes, node), h.Newest
	if ready := meta.FindStatusCondition(sb.Status.Conditions, string(agentsv1.SandboxConditionReady)); place == 1 && ready != nil {
		superseded = ready.LastTransitionTime.Time
	}
	return place == 0 || sb.Status.NodeName == node || now.Sub(superseded) < paddockv1.CheckpointRetention
}
