package client

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Edit changes a Sandbox in the same write that asks for an operation, so that neither happens without
// the other. It sees the operatingMode from before the operation, and an error refuses that. After a
// conflict it is called again, with the newer Sandbox.
type Edit func(*agentsv1.Sandbox) error

// conflictBackoff goes on for about ten seconds, since a sandbox that is starting changes often.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: time.Millisecond, Factor: 1.3, Jitter: 1}

// update reads a Sandbox, and writes what edit changes, if anything. It returns the result.
func (c *Client) update(ctx context.Context, key client.ObjectKey, edit Edit) (*agentsv1.Sandbox, error) {
	return c.updateWhen(ctx, key, func(*agentsv1.Sandbox) (bool, error) { return true, nil }, edit)
}

// updateWhen is update, once the Sandbox passes a test.
func (c *Client) updateWhen(ctx context.Context, key client.ObjectKey, ready func(*agentsv1.Sandbox) (bool, error), edit Edit) (sb *agentsv1.Sandbox, _ error) {
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		before, err := c.get(ctx, key)
		if err != nil {
			return err
		}
		if before, err = c.await(ctx, before, ready); err != nil {
			return err
		}
		sb = before.DeepCopy()
		if err := edit(sb); err != nil || equality.Semantic.DeepEqual(before, sb) {
			return err
		}
		return c.kube.Patch(ctx, sb, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return nil, err
	}
	return sb, nil
}
