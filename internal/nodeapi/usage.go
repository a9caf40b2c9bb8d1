package nodeapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// UsageWindow is how long Usage watches, since the use of CPU is a rate.
const UsageWindow = 200 * time.Millisecond

// Usage is what one running Pod uses.
type Usage struct {
	Time time.Time
	// Cores is the mean over UsageWindow: 1 is one busy core.
	Cores       float64
	MemoryBytes uint64
}

// Usage measures the running Pods of a Paddock node. An empty namespace or name in only matches all.
func (d *Dialer) Usage(ctx context.Context, node string, only client.ObjectKey) (map[client.ObjectKey]Usage, error) {
	transport := &http.Transport{TLSClientConfig: d.TLS}
	defer transport.CloseIdleConnections()
	target := &url.URL{Path: "/stats/summary", RawQuery: url.Values{"namespace": {only.Namespace}, "pod": {only.Name}}.Encode()}
	var before, after stats.Summary
	err := d.get(ctx, transport, node, target, decodeInto(&before))
	if err != nil {
		return nil, fmt.Errorf("measuring node %s: %w", node, err)
	}
	began := time.Now()
	time.Sleep(UsageWindow)
	if err := d.get(ctx, transport, node, target, decodeInto(&after)); err != nil {
		return nil, fmt.Errorf("measuring node %s: %w", node, err)
	}
	return usageBetween(before.Pods, after.Pods, time.Since(began)), nil
}

// usageBetween leaves out the Pods that did not run all the while.
func usageBetween(before, after []stats.PodStats, elapsed time.Duration) map[client.ObjectKey]Usage {
	spent := make(map[stats.PodReference]uint64, len(before))
	for _, pod := range before {
		spent[pod.PodRef] = *pod.CPU.UsageCoreNanoSeconds
	}
	usage := make(map[client.ObjectKey]Usage, len(after))
	for _, pod := range after {
		if was, ok := spent[pod.PodRef]; ok && was <= *pod.CPU.UsageCoreNanoSeconds {
			usage[client.ObjectKey{Namespace: pod.PodRef.Namespace, Name: pod.PodRef.Name}] = Usage{
				Time:        pod.CPU.Time.Time,
				Cores:       float64(*pod.CPU.UsageCoreNanoSeconds-was) / float64(elapsed),
				MemoryBytes: *pod.Memory.WorkingSetBytes,
			}
		}
	}
	return usage
}

// IdleRoute answers with a time.Duration in JSON: see Idle.
const IdleRoute = "GET /idle/{namespace}/{pod}"

// Idle asks a node for how long a Pod has had no exec, port-forward or tunnel open. The answer is
// never more than the time for which the node's daemon has known the Pod.
func (d *Dialer) Idle(ctx context.Context, node string, pod client.ObjectKey) (time.Duration, error) {
	var idle time.Duration
	err := d.get(ctx, d.oneRequest(), node, route("/idle", pod.Namespace, pod.Name), decodeInto(&idle))
	if err != nil {
		return 0, fmt.Errorf("asking node %s whether Pod %s is idle: %w", node, pod, err)
	}
	return idle, nil
}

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
