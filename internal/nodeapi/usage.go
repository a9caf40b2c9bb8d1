package nodeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	address, err := d.address(ctx, node)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: d.TLS}
	defer transport.CloseIdleConnections()
	target := "https://" + address + "/stats/summary?" + url.Values{"namespace": {only.Namespace}, "pod": {only.Name}}.Encode()
	before, err := getJSON[stats.Summary](ctx, transport, target)
	if err != nil {
		return nil, fmt.Errorf("measuring node %s: %w", node, err)
	}
	began := time.Now()
	time.Sleep(UsageWindow)
	after, err := getJSON[stats.Summary](ctx, transport, target)
	if err != nil {
		return nil, fmt.Errorf("measuring node %s: %w", node, err)
	}
	return usageBetween(before.Pods, after.Pods, time.Since(began)), nil
}

func getJSON[T any](ctx context.Context, transport http.RoundTripper, target string) (answer T, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return answer, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("it answered %s", resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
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
