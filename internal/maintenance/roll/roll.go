// Package roll takes nodes through maintenance as a client: for each it creates a MaintenanceRequest,
// waits for approval, does the work and deletes the request.
package roll

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

const (
	clientName = "paddock"
	// failedAnnotation (on a request) says that its work failed, and that the next roll may take it over.
	failedAnnotation = "paddock.dev/work-failed"
)

// Roll says what to do to each node.
type Roll struct {
	// Client must not read from a cache.
	Client client.WithWatch
	// Drain has each node emptied before its work.
	Drain bool
	// Deadline frees a node's slot this long after its approval. Zero means never.
	Deadline time.Duration
	// Work is called for each node in its turn, and for as many at once as the budget allows.
	Work func(ctx context.Context, node string) error
	// Progress is told each node's progress. Calls for different nodes may overlap.
	Progress func(node, message string)
}

// Run rolls through the nodes, in order. After a failure it begins no more work, and lets what has
// begun finish. A node whose work failed or was interrupted keeps its slot and its cordon.
func (r Roll) Run(ctx context.Context, nodes []string) error {
	failed, err := r.failedRequests(ctx)
	if err != nil {
		return err
	}
	queue, stop := context.WithCancel(ctx)
	defer stop()
	var turns sync.WaitGroup
	errs := make([]error, len(nodes))
	fail := func(i int, err error) {
		stop()
		errs[i] = fmt.Errorf("node %s: %w", nodes[i], err)
	}
	for i, node := range nodes {
		if queue.Err() != nil {
			break
		}
		request, err := r.acquire(ctx, node, failed[node])
		if err != nil {
			fail(i, err)
			break
		}
		turns.Go(func() {
			if err := (&turn{Roll: r, request: request, stop: stop}).take(ctx, queue); err != nil {
				fail(i, err)
			}
		})
	}
	turns.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return ctx.Err()
}

// failedRequests returns, by node, the requests that an earlier roll left behind.
func (r Roll) failedRequests(ctx context.Context) (map[string]*repairmanv1.MaintenanceRequest, error) {
	var list repairmanv1.MaintenanceRequestList
	if err := r.Client.List(ctx, &list, client.MatchingLabels{repairmanv1.ClientNameLabel: clientName}); err != nil {
		return nil, err
	}
	failed := map[string]*repairmanv1.MaintenanceRequest{}
	for i := range list.Items {
		if request := &list.Items[i]; request.Active() && request.Annotations[failedAnnotation] != "" {
			failed[request.Spec.Name] = request
		}
	}
	return failed, nil
}

// acquire creates a request, or takes over one that failed. Of two rolls that try to, one gets a conflict.
func (r Roll) acquire(ctx context.Context, node string, failed *repairmanv1.MaintenanceRequest) (*repairmanv1.MaintenanceRequest, error) {
	// An interrupted write could leave a request that nobody knows of.
	ctx, cancel := kube.Detach(ctx)
	defer cancel()
	if failed != nil {
		delete(failed.Annotations, failedAnnotation)
		failed.Spec.Drain = failed.Spec.Drain || r.Drain
		return failed, r.Client.Update(ctx, failed)
	}
	request := &repairmanv1.MaintenanceRequest{
		GenerateName: node + "-",
		Labels:       map[string]string{repairmanv1.ClientNameLabel: clientName},
		Spec: repairmanv1.MaintenanceRequestSpec{
			Name: node, Drain: r.Drain, CompletionDeadlineSeconds: int32(min(math.Ceil(r.Deadline.Seconds()), math.MaxInt32)),
		},
	}
	return request, r.Client.Create(ctx, request)
}
