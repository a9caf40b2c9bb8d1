package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// parallelWrites bounds the load of a pass that approves many requests.
const parallelWrites = 16

// approver looks at the whole cluster in each pass.
type approver struct {
	client      client.Client
	cache, live client.Reader
	events      events.EventRecorder
	reporter    *reporter
}

func (a *approver) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	v, err := a.observe(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := decide(v)
	a.reporter.publish(ctx, p.waits)
	if err := a.record(ctx, v.limit, p.status); err != nil {
		return reconcile.Result{}, kube.IgnoreOutdated(err)
	}
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, r := range p.approve {
		writes.Go(func() error { return kube.IgnoreOutdated(a.approve(ctx, r)) })
	}
	for _, e := range p.expire {
		writes.Go(func() error { return kube.IgnoreOutdated(a.expire(ctx, e)) })
	}
	for i, status := range p.selectors {
		if from := &v.selectors[i]; from.Status != status {
			to := from.DeepCopy()
			to.Status = status
			writes.Go(func() error { return kube.IgnoreOutdated(a.client.Status().Update(ctx, to)) })
		}
	}
	if err := writes.Wait(); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.wake}, nil
}

func (a *approver) observe(ctx context.Context) (v view, err error) {
	var (
		selectors repairmanv1.MaintenanceSelectorList
		requests  repairmanv1.MaintenanceRequestList
		nodes     corev1.NodeList
	)
	v.limit, err = kube.Find[repairmanv1.MaintenanceLimit](ctx, a.client, "", repairmanv1.TypeNode)
	for _, list := range []client.ObjectList{&selectors, &requests, &nodes} {
		err = errors.Join(err, a.cache.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	if err != nil {
		return v, err
	}
	v.now, v.selectors, v.requests, v.nodes = time.Now(), selectors.Items, requests.Items, nodes.Items
	// A stable order keeps the Waiting condition's message stable.
	slices.SortFunc(v.selectors, func(a, b repairmanv1.MaintenanceSelector) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if v.limit != nil {
		v.gone, err = a.gone(ctx, v.limit.Status.Slots, v.requests)
	}
	return v, err
}

// gone asks the API server about each request that has a slot and is not in the cache.
func (a *approver) gone(ctx context.Context, slots []repairmanv1.MaintenanceSlot, cached []repairmanv1.MaintenanceRequest) (map[types.UID]bool, error) {
	missing := map[types.UID]string{}
	for _, slot := range slots {
		missing[slot.UID] = slot.Request
	}
	for i := range cached {
		delete(missing, cached[i].UID)
	}
	gone := map[types.UID]bool{}
	for uid, name := range missing {
		r, err := kube.Find[repairmanv1.MaintenanceRequest](ctx, a.live, "", name)
		if err != nil {
			return nil, err
		}
		gone[uid] = r == nil || r.UID != uid
	}
	return gone, nil
}

// record serializes concurrent approvers: it fails with a conflict unless the plan saw every slot.
func (a *approver) record(ctx context.Context, limit *repairmanv1.MaintenanceLimit, status repairmanv1.MaintenanceLimitStatus) error {
	if limit == nil || equality.Semantic.DeepEqual(limit.Status, status) {
		return nil
	}
	before := limit.Status
	limit.Status = status
	if err := a.client.Status().Update(ctx, limit); err != nil {
		return fmt.Errorf("recording slots: %w", err)
	}
	if before.Limit != status.Limit || !equality.Semantic.DeepEqual(before.Unavailable, status.Unavailable) {
		a.events.Eventf(limit, nil, corev1.EventTypeNormal, repairmanv1.EventUpdatedLimits, "Count",
			"The limit is %d, with %d nodes unavailable", status.Limit, len(status.Unavailable))
	}
	return nil
}

// approve writes spec last, so that a requester's update of the approved request meets no conflict.
func (a *approver) approve(ctx context.Context, r *repairmanv1.MaintenanceRequest) error {
	r = r.DeepCopy()
	if endWait(r, repairmanv1.ReasonApproved) {
		if err := a.client.Status().Update(ctx, r); err != nil {
			return fmt.Errorf("ending the wait of %q: %w", r.Name, err)
		}
	}
	r.Spec.State = repairmanv1.Approved
	if err := a.client.Update(ctx, r); err != nil {
		return fmt.Errorf("approving %q: %w", r.Name, err)
	}
	a.events.Eventf(r, nil, corev1.EventTypeNormal, repairmanv1.EventMaintenanceApproved, "Approve", "Node %q may be taken out of service", r.Spec.Name)
	return nil
}

func (a *approver) expire(ctx context.Context, e expiry) error {
	r := e.request.DeepCopy()
	r.Spec.State = repairmanv1.Completed
	metav1.SetMetaDataAnnotation(&r.ObjectMeta, repairmanv1.DeadlineExceededAnnotation, e.deadline)
	if err := a.client.Update(ctx, r); err != nil {
		return fmt.Errorf("completing %q: %w", r.Name, err)
	}
	a.events.Eventf(r, nil, corev1.EventTypeWarning, "DeadlineExceeded", "Complete", "Its %s has passed", e.deadline)
	return nil
}
