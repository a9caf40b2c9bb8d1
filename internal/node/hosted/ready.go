package hosted

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
)

// awaitSchedulable closes schedulable once this daemon has adopted the node's sandboxes and the
// scheduler can use the node. before is the Node as an earlier daemon left it.
func awaitSchedulable(ctx context.Context, c client.WithWatch, before *corev1.Node, schedulable chan<- struct{}) error {
	_, err := kube.Wait(ctx, c, before, func(node *corev1.Node) (bool, error) { return isServing(node, before), nil })
	if err == nil {
		close(schedulable)
	}
	return err
}

func isServing(node, before *corev1.Node) bool {
	heartbeat := func(node *corev1.Node) int64 {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return c.LastHeartbeatTime.Unix()
			}
		}
		return 0
	}
	return kube.NodeReady(node) && heartbeat(node) != heartbeat(before) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
}
