package client

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Progress is told what a sandbox is waiting for, such as an image pull, whenever that changes.
type Progress func(message string)

// WaitReady returns the Sandbox once it is Ready, or fails as soon as something stands in the way.
// progress may be nil.
func (c *Client) WaitReady(ctx context.Context, key client.ObjectKey, progress Progress) (*agentsv1.Sandbox, error) {
	sb, err := c.get(ctx, key)
	if err != nil {
		return nil, err
	}
	return c.awaitReady(ctx, "start", sb, progress)
}

func (c *Client) awaitReady(ctx context.Context, action string, sb *agentsv1.Sandbox, progress Progress) (*agentsv1.Sandbox, error) {
	var told string
	sb, err := c.await(ctx, sb, func(sb *agentsv1.Sandbox) (bool, error) {
		if sb.Is(agentsv1.SandboxConditionReady) {
			return true, nil
		}
		if err := obstacle(action, sb); err != nil {
			return false, err
		}
		if ready := sb.Condition(agentsv1.SandboxConditionReady); progress != nil && ready != nil && ready.Message != told {
			told = ready.Message
			progress(told)
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	return sb, nil
}
