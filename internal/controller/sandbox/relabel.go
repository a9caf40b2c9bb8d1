package sandbox

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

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
