package hosted

import (
	"context"
	"fmt"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
)

// signalReady opens the port of the Pod's probe once this daemon has adopted the node's sandboxes
// and the scheduler can use the node. before is the Node as an earlier daemon left it.
func (cfg *Config) signalReady(ctx context.Context, c client.WithWatch, before *corev1.Node) error {
	_, err := kube.Wait(ctx, c, before, func(node *corev1.Node) (bool, error) { return isServing(node, before), nil })
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", cfg.Port+1))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		probe, err := listener.Accept()
		if err != nil {
			return err
		}
		_ = probe.Close()
	}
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
