package client

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Fork makes copies of a running or paused sandbox, which stays so. It returns once a command can
// run in every copy, or fails and leaves none.
func (c *Client) Fork(ctx context.Context, key client.ObjectKey, opts agentsv1.SandboxForkOptions) (*agentsv1.SandboxForkResult, error) {
	if opts.Count < 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("count must not be negative, but is %d", opts.Count))
	}
	if opts.TTLSeconds < 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("ttlSeconds must not be negative, but is %d", opts.TTLSeconds))
	}
	spec := paddockv1.SandboxSnapshotSpec{
		Purpose: paddockv1.PurposeFork,
		Fork:    &paddockv1.ForkSpec{Count: max(opts.Count, 1), TTLSeconds: opts.TTLSeconds},
	}
	snap, err := c.capture(ctx, key, snapshotName(key.Name, "fork"), spec,
		func(snap *paddockv1.SandboxSnapshot) bool { return snap.Status.Fork != nil })
	if err != nil {
		return nil, err
	}
	outcome := snap.Status.Fork
	if outcome.Reason != "" {
		return nil, failure("fork", key.Name, outcome.Reason, outcome.Message)
	}
	return &agentsv1.SandboxForkResult{TypeMeta: typeMeta("SandboxForkResult"), Children: outcome.Children}, nil
}
