package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// maintenanceSuite times how soon a released slot is given to the next request. Its nodes are objects with no machine behind them.
func maintenanceSuite(ctx context.Context, b *bench) error {
	for _, size := range []int{10, 1000} {
		q := &slotQueue{bench: b, nodes: size}
		err := q.fill(ctx)
		if err == nil {
			name := fmt.Sprintf("Completion to next approval, %d nodes and requests", size)
			err = b.compare(name, b.rounds, func() (time.Duration, error) { return q.handOn(ctx) }, "", nil)
		}
		if err := errors.Join(err, q.clear(context.WithoutCancel(ctx))); err != nil {
			return err
		}
	}
	return nil
}

var slotQueueLabels = client.MatchingLabels{"bench": "maintenance"}

// slotQueue has a request for each node, numbered by age. The oldest hold the slots, a tenth of them.
type slotQueue struct {
	*bench
	nodes, completed int
}

func (q *slotQueue) request(i int) *repairmanv1.MaintenanceRequest {
	return &repairmanv1.MaintenanceRequest{Name: fmt.Sprint("turn-", i), Spec: repairmanv1.MaintenanceRequestSpec{Name: fmt.Sprint("idle-", i%q.nodes)}}
}

func (q *slotQueue) fill(ctx context.Context) error {
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range q.nodes {
		creating.Go(func() error {
			return q.Client.Create(ctx, &corev1.Node{Name: q.request(i).Spec.Name, Labels: maps.Clone(slotQueueLabels)})
		})
	}
	limit := &repairmanv1.MaintenanceLimit{Name: repairmanv1.TypeNode, Spec: repairmanv1.MaintenanceLimitSpec{Limit: 10}}
	if err := errors.Join(creating.Wait(), q.Client.Create(ctx, limit)); err != nil {
		return err
	}
	for i := range q.nodes {
		if err := q.Client.Create(ctx, q.request(i)); err != nil {
			return err
		}
	}
	return nil
}

// handOn completes the oldest request and times the approval of the next. A new one joins the queue.
func (q *slotQueue) handOn(ctx context.Context) (time.Duration, error) {
	last, next := q.request(q.completed+q.nodes-1), q.request(q.completed+q.nodes/10)
	for _, r := range []*repairmanv1.MaintenanceRequest{last, next} {
		if err := q.Client.Get(ctx, client.ObjectKeyFromObject(r), r); err != nil {
			return 0, err
		}
	}
	if next.Active() {
		return 0, fmt.Errorf("%s was approved with no slot free", next.Name)
	}
	if _, err := kube.Wait(ctx, q.Client, last, func(r *repairmanv1.MaintenanceRequest) (bool, error) {
		return meta.IsStatusConditionTrue(r.Status.Conditions, repairmanv1.ConditionWaiting), nil
	}); err != nil {
		return 0, err
	}
	oldest := q.request(q.completed)
	took, err := timed(func() error {
		if err := q.Client.Patch(ctx, oldest, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"state": "Completed"}}`))); err != nil {
			return err
		}
		next.ResourceVersion = oldest.ResourceVersion // A watch from there has nothing to replay.
		_, err := kube.Wait(ctx, q.Client, next, func(r *repairmanv1.MaintenanceRequest) (bool, error) { return r.Active(), nil })
		return err
	})
	q.completed++
	return took, errors.Join(err, q.Client.Delete(ctx, oldest), q.Client.Create(ctx, q.request(q.completed+q.nodes-1)))
}

func (q *slotQueue) clear(ctx context.Context) error {
	return errors.Join(
		q.Client.DeleteAllOf(ctx, &repairmanv1.MaintenanceLimit{}),
		q.Client.DeleteAllOf(ctx, &repairmanv1.MaintenanceRequest{}),
		q.Client.DeleteAllOf(ctx, &corev1.Node{}, slotQueueLabels),
	)
}
