package client

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// Delete deletes a sandbox in whatever state, and returns once its Pod is gone. A claimed one goes
// with its claim, which would replace it.
func (c *Client) Delete(ctx context.Context, key client.ObjectKey) error {
	sb, err := c.get(ctx, key)
	if err != nil {
		return err
	}
	if claim := claimOf(sb); claim != nil {
		if err := c.deleteThis(ctx, claim, claim.UID); err != nil {
			return err
		}
	}
	return c.delete(ctx, sb)
}

func (c *Client) delete(ctx context.Context, sb *agentsv1.Sandbox) error {
	if err := c.deleteThis(ctx, sb, sb.UID); err != nil {
		return err
	}
	pod := &corev1.Pod{}
	if err := c.kube.Get(ctx, client.ObjectKey{Namespace: sb.Namespace, Name: sb.PodName()}, pod); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !metav1.IsControlledBy(pod, sb) {
		return nil
	}
	return kube.WaitGone(ctx, c.kube, pod)
}

// deleteThis succeeds too if someone else has been first, even if another of that name has since been made.
func (c *Client) deleteThis(ctx context.Context, obj client.Object, uid types.UID) error {
	return kube.IgnoreOutdated(c.kube.Delete(ctx, obj, client.Preconditions{UID: &uid}))
}

// claimOf returns the name and UID of the claim that holds sb, or nil.
func claimOf(sb *agentsv1.Sandbox) *extv1.SandboxClaim {
	if owner := metav1.GetControllerOfNoCopy(sb); owner != nil && owner.Kind == "SandboxClaim" {
		return &extv1.SandboxClaim{Namespace: sb.Namespace, Name: owner.Name, UID: owner.UID}
	}
	return nil
}
