package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
)

// judgeConfinement asks the API server before it believes that a policy is missing, since one that
// was written just before the Sandbox may not be in the cache yet.
func (r *reconciler) judgeConfinement(ctx context.Context, o observed, start *paddockv1.SandboxSnapshot) (verdict confinement.Verdict, _ error) {
	var pod *corev1.Pod
	if current := o.pod(); current != nil {
		pod = &corev1.Pod{ObjectMeta: *current.ObjectMeta.DeepCopy()}
		propagate(pod, o.sandbox)
	}
	for _, reader := range []client.Reader{r.client, r.live} {
		view, err := confinement.Observe(ctx, reader, o.sandbox, start)
		if err != nil {
			return verdict, err
		}
		if verdict = view.Judge(o.sandbox, pod, start); verdict.Missing == "" && verdict.Refusal == nil {
			break
		}
	}
	return verdict, nil
}

// unconfined says why the Sandbox may have no new Pod, or is nil.
func (o observed) unconfined() *cause {
	if refusal := o.verdict.Refusal; refusal != nil {
		return stalled(refusal.Reason, refusal.Message)
	}
	return nil
}

// isolate has the Pod's node keep the Sandbox's directions limited, whatever becomes of its policies.
func isolate(pod *corev1.Pod, c agentsv1.Confinement) *corev1.Pod {
	put(pod.Annotations, paddockv1.IsolatedAnnotation, paddockv1.IsolatedValue(c))
	return pod
}

// selectedBy returns the Sandboxes that a NetworkPolicy selects, or would if they had a Pod.
func (r *reconciler) selectedBy(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	policy := obj.(*networkingv1.NetworkPolicy)
	var sandboxes agentsv1.SandboxList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&sandboxes, &pods} {
		if err := r.cache.List(ctx, list, client.InNamespace(policy.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "Cannot find what a NetworkPolicy selects")
		}
	}
	for i := range sandboxes.Items {
		if sb := &sandboxes.Items[i]; confinement.Selects(policy, confinement.PodLabels(sb)) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(sb)})
		}
	}
	// A Pod may have labels that its Sandbox did not give it.
	for i := range pods.Items {
		if pod := &pods.Items[i]; isSandbox(metav1.GetControllerOfNoCopy(pod)) && confinement.Selects(policy, pod.Labels) {
			requests = append(requests, ownerOrSameName(ctx, pod)...)
		}
	}
	return requests
}

const (
	// relabelGap is about as long as a claim takes.
	relabelGap = 20 * time.Millisecond
	// maxRelabelDelay bounds the wait in a long burst.
	maxRelabelDelay = 500 * time.Millisecond
)

// relabelDelayer wakes a Sandbox at once, unless all that has happened is that it has left its pool. Then its
// Pod needs only new labels, which nobody waits for, and those writes are spaced out behind the claims' own.
type relabelDelayer struct {
	handler.EnqueueRequestForObject
	last time.Time // An informer calls its handler from one goroutine.
}

func (y *relabelDelayer) Update(ctx context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	if !onlyLeftPool(e.ObjectOld, e.ObjectNew) {
		y.EnqueueRequestForObject.Update(ctx, e, queue)
		return
	}
	now := time.Now()
	delay := relabelDelay(y.last.Sub(now))
	y.last = now.Add(delay)
	queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)}, delay)
}

// onlyLeftPool is false for a claim with Pod metadata of its own, which changes the spec.
func onlyLeftPool(before, after client.Object) bool {
	return before.GetLabels()[agentsv1.SandboxWarmPoolLabel] != "" && after.GetLabels()[agentsv1.SandboxWarmPoolLabel] == "" &&
		before.GetGeneration() == after.GetGeneration()
}

// relabelDelay follows a relabelling that is due in previous, which is negative if that is past.
func relabelDelay(previous time.Duration) time.Duration {
	return min(max(previous, 0)+relabelGap, maxRelabelDelay)
}
