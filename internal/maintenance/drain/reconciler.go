package drain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
)

const (
	// recheck is the requeue interval for what is not watched, above all PodDisruptionBudgets.
	recheck = 5 * time.Second
	// parallelEvictions is how many are asked for at once.
	parallelEvictions = 16
)

// reconciler's key is the name of a node. Its cache may be stale, so each of its writes has an optimistic lock.
type reconciler struct {
	client      client.Client
	cache, live client.Reader
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	v, err := r.observe(ctx, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := decide(v)
	if p.cordon != nil {
		return reconcile.Result{}, kube.IgnoreOutdated(r.client.Patch(ctx, p.cordon, kube.LockedPatch(v.node)))
	}
	err = r.apply(ctx, v, p)
	p.blocked = append(p.blocked, r.evict(ctx, p.evict)...)
	if err != nil {
		p.block("%v", err)
	}
	if err := errors.Join(err, r.record(ctx, v, p)); err != nil {
		return reconcile.Result{}, err
	}
	if p.finished() && p.outcome.StrandedSnapshots == 0 {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (r *reconciler) apply(ctx context.Context, v view, p plan) (err error) {
	for _, c := range p.update {
		err = errors.Join(err, r.update(ctx, c))
	}
	for _, sb := range p.wake {
		err = errors.Join(err, paddock.Wake(ctx, r.client, sb))
	}
	for _, sb := range p.discard { // A claim that has just taken it makes this fail.
		err = errors.Join(err, kube.IgnoreOutdated(kube.DeleteUnchanged(ctx, r.client, sb)))
	}
	for _, snap := range p.copyOff {
		err = errors.Join(err, v.peers.Evacuate(ctx, r.client, snap, v.name))
	}
	return err
}

// evict evicts Pods, and returns the reason for each refusal.
func (r *reconciler) evict(ctx context.Context, pods []*corev1.Pod) (refusals []string) {
	// Without a timeout the client would wait for each Retry-After, which would delay the node's sandboxes.
	ctx, cancel := context.WithTimeout(ctx, recheck)
	defer cancel()
	errs := make([]error, len(pods))
	var group errgroup.Group
	group.SetLimit(parallelEvictions)
	for i, pod := range pods {
		group.Go(func() error {
			eviction := &policyv1.Eviction{DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID))}
			errs[i] = kube.IgnoreOutdated(r.client.SubResource("eviction").Create(ctx, pod.DeepCopy(), eviction))
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	for i, err := range errs {
		if err != nil {
			refusals = append(refusals, fmt.Sprintf("Pod %s cannot be evicted: %v", nameOf(pods[i]), err))
		}
	}
	return refusals
}

func (r *reconciler) record(ctx context.Context, v view, p plan) error {
	if v.request == nil {
		return nil
	}
	request := v.request.DeepCopy()
	if request.Status = report(v, p); equality.Semantic.DeepEqual(request.Status, v.request.Status) {
		return nil
	}
	return kube.IgnoreOutdated(r.client.Status().Update(ctx, request))
}

// update writes the status, and then any request for a move or a pause. In that order, a sandbox is
// never paused without the record that has it resumed.
func (r *reconciler) update(ctx context.Context, c change) error {
	stored := c.from.DeepCopy()
	stored.Status = c.to.Status
	err := r.client.Status().Patch(ctx, stored, kube.LockedPatch(c.from))
	if err == nil && paddockv1.PendingSnapshot(c.to) != paddockv1.PendingSnapshot(c.from) {
		requested := stored.DeepCopy()
		requested.Annotations, requested.Spec = c.to.Annotations, c.to.Spec
		err = r.client.Patch(ctx, requested, kube.LockedPatch(stored))
	}
	if kube.IgnoreOutdated(err) != nil {
		return fmt.Errorf("updating %s: %w", kube.Describe(c.to), err)
	}
	return nil
}
