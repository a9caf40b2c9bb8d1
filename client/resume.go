package client

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Resume starts a paused or suspended sandbox, and returns it once a command can run in it. It
// retries a restore that has failed. Resuming a running sandbox changes nothing.
func (c *Client) Resume(ctx context.Context, key client.ObjectKey) (*agentsv1.Sandbox, error) {
	for {
		sb, err := c.get(ctx, key)
		if err != nil {
			return nil, err
		}
		if ready := sb.Condition(agentsv1.SandboxConditionReady); ready != nil && ready.Reason == agentsv1.SandboxReasonRestoreFailed {
			sb, err = c.discardFailedPod(ctx, sb)
		}
		if err == nil && suspended(sb) {
			err = c.setMode(ctx, sb, agentsv1.SandboxOperatingModeRunning, "")
		}
		if apierrors.IsConflict(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		return c.awaitReady(ctx, "resume", sb, nil)
	}
}

// discardFailedPod puts the sandbox back as it was before the restore: paused, with no Pod.
func (c *Client) discardFailedPod(ctx context.Context, sb *agentsv1.Sandbox) (*agentsv1.Sandbox, error) {
	if err := c.setMode(ctx, sb, agentsv1.SandboxOperatingModeSuspended, ""); err != nil {
		return nil, err
	}
	return c.await(ctx, sb, func(sb *agentsv1.Sandbox) (bool, error) {
		return !suspended(sb) || sb.Is(agentsv1.SandboxConditionSuspended), nil
	})
}
