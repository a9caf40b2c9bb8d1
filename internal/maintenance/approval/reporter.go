package approval

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// reporter tells requests why they wait. It is a controller of its own so that no approval queues
// behind a thousand such writes.
type reporter struct {
	client  client.Client
	changed chan event.GenericEvent

	mu    sync.Mutex
	waits map[string]wait
}

// publish takes the waits of the latest plan.
func (r *reporter) publish(ctx context.Context, waits map[string]wait) {
	r.mu.Lock()
	before := r.waits
	r.waits = waits
	r.mu.Unlock()
	for name, w := range waits {
		if before[name] != w {
			select {
			case r.changed <- event.GenericEvent{Object: &repairmanv1.MaintenanceRequest{Name: name}}:
			case <-ctx.Done():
			}
		}
	}
}

func (r *reporter) Reconcile(ctx context.Context, request *repairmanv1.MaintenanceRequest) (reconcile.Result, error) {
	r.mu.Lock()
	w, waiting := r.waits[request.Name]
	r.mu.Unlock()
	var changed bool
	switch {
	case request.Ended():
		changed = endWait(request, repairmanv1.ReasonWithdrawn)
	case waiting && !request.Active():
		request.Status.Ticket = ticket(request)
		changed = meta.SetStatusCondition(&request.Status.Conditions, metav1.Condition{
			Type: repairmanv1.ConditionWaiting, Status: metav1.ConditionTrue, Reason: w.reason, Message: w.message,
		})
	}
	if !changed {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, kube.IgnoreOutdated(r.client.Status().Update(ctx, request))
}

// endWait reports whether there was a wait to end.
func endWait(r *repairmanv1.MaintenanceRequest, reason string) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, repairmanv1.ConditionWaiting) &&
		meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{Type: repairmanv1.ConditionWaiting, Status: metav1.ConditionFalse, Reason: reason})
}
