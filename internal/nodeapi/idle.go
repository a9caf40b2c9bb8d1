package nodeapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// IdleRoute answers with a time.Duration in JSON: see Idle.
const IdleRoute = "GET /idle/{namespace}/{pod}"

// Idle asks a node for how long a Pod has had no exec, port-forward or tunnel open. The answer is
// never more than the time that the node's daemon has run for.
func (d *Dialer) Idle(ctx context.Context, node string, pod client.ObjectKey) (time.Duration, error) {
	address, err := d.address(ctx, node)
	if err != nil {
		return 0, err
	}
	transport := &http.Transport{TLSClientConfig: d.TLS, DisableKeepAlives: true}
	idle, err := getJSON[time.Duration](ctx, transport, "https://"+address+"/idle/"+pod.String())
	if err != nil {
		return 0, fmt.Errorf("asking node %s whether Pod %s is idle: %w", node, pod, err)
	}
	return idle, nil
}
