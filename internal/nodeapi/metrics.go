package nodeapi

import (
	"context"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// MetricsPath is where a node serves its own metrics.
const MetricsPath = "/metrics"

// MetricsURL returns the address of a Paddock node's metrics, for a client with d.TLS.
func (d *Dialer) MetricsURL(ctx context.Context, name string) (*url.URL, error) {
	var node corev1.Node
	if err := d.Nodes.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return nil, err
	}
	if node.Labels[paddockv1.NodeLabel] != "true" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("node %q is not a Paddock node", name))
	}
	address, err := d.address(ctx, name)
	return &url.URL{Scheme: "https", Host: address, Path: MetricsPath}, err
}
