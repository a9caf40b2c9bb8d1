package nodeapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// PolicyRoute is the node's route that answers once it enforces policy for a version of a Pod.
const PolicyRoute = "GET /policy/{namespace}/{uid}/{version}"

// AwaitPolicy returns once the Pod's node filters it by these labels or later ones, under every
// NetworkPolicy that was written before the call. It fails with ErrNotRunning if the node has yet
// to hear of the Pod, or has seen it go. An ordinary kubelet cannot be asked, and is not waited for.
func (d *Dialer) AwaitPolicy(ctx context.Context, pod *corev1.Pod) error {
	var node corev1.Node
	if err := d.Nodes.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil || node.Labels[paddockv1.NodeLabel] != "true" {
		return err
	}
	address, err := d.address(ctx, node.Name)
	if err != nil {
		return err
	}
	target := (&url.URL{Scheme: "https", Host: address, Path: "/policy"}).JoinPath(pod.Namespace, string(pod.UID), pod.ResourceVersion)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Transport{TLSClientConfig: d.TLS, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return fmt.Errorf("reaching node %s: %w", node.Name, err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusConflict:
		return ErrNotRunning
	}
	cause, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
	return fmt.Errorf("node %s does not enforce the rules yet: %s", node.Name, strings.TrimSpace(string(cause)))
}
