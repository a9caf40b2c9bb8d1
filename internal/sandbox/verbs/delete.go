package verbs

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// Delete deletes a sandbox in whatever state, and returns once its Pod is gone.
func (c *Client) Delete(ctx context.Context, key client.ObjectKey) error {
	sb, err := c.get(ctx, key)
	if err != nil {
		return err
	}
	return c.delete(ctx, sb)
}

func (c *Client) delete(ctx context.Context, sb *agentsv1.Sandbox) error {
	if err := c.kube.Delete(ctx, sb, client.Preconditions{UID: &sb.UID}); err != nil {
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
