package metrics

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/telemetry"
)

// maxPools bounds the series that tenants can bring about. Younger pools share one with no labels.
const maxPools = 500

// census counts the objects in a cache at each scrape.
func census(ctx context.Context, c client.Reader) prometheus.Collector {
	return telemetry.AtScrape(func(g *telemetry.Gauges) error {
		var (
			sandboxes agentsv1.SandboxList
			snapshots paddockv1.SandboxSnapshotList
			pools     extv1.SandboxWarmPoolList
			nodes     corev1.NodeList
		)
		err := errors.Join(
			c.List(ctx, &sandboxes, client.UnsafeDisableDeepCopy),
			c.List(ctx, &snapshots, client.UnsafeDisableDeepCopy),
			c.List(ctx, &pools, client.UnsafeDisableDeepCopy),
			c.List(ctx, &nodes, client.UnsafeDisableDeepCopy, client.MatchingLabels{paddockv1.NodeLabel: "true"}),
		)
		countSandboxes(g, sandboxes.Items)
		countSnapshots(g, snapshots.Items, nodes.Items)
		countPools(g, pools.Items)
		countNodes(g, nodes.Items)
		return err
	})
}

func countSandboxes(g *telemetry.Gauges, sandboxes []agentsv1.Sandbox) {
	count := g.New("paddock_sandboxes", "Sandboxes, by the state that paddock ls shows.", "state")
	for _, s := range agentsv1.SandboxPhases {
		count.WithLabelValues(string(s))
	}
	for i := range sandboxes {
		s := sandboxes[i].Phase()
		count.WithLabelValues(string(s)).Inc()
	}
}

func countSnapshots(g *telemetry.Gauges, snapshots []paddockv1.SandboxSnapshot, nodes []corev1.Node) {
	count := g.New("paddock_snapshots", "Snapshots.", "purpose", "state")
	bytes := g.New("paddock_snapshot_bytes", "Size of the snapshots, with each layer counted once.", "purpose")
	onNode := g.New("paddock_node_snapshot_bytes", "Size of the snapshots that a node has a copy of.", "node")
	for _, purpose := range []paddockv1.SnapshotPurpose{paddockv1.PurposeNamed, paddockv1.PurposePause, paddockv1.PurposeFork} {
		count.WithLabelValues(string(purpose), string(paddockv1.SnapshotReady))
		bytes.WithLabelValues(string(purpose))
	}
	held, layers, layersOn := map[string]int64{}, paddockv1.LayerCounts{}, map[string]paddockv1.LayerCounts{}
	// A layer counts for the first purpose that has it, which must be the same each time.
	slices.SortFunc(snapshots, func(a, b paddockv1.SandboxSnapshot) int { return cmp.Compare(a.Spec.Purpose, b.Spec.Purpose) })
	for i := range snapshots {
		snap := &snapshots[i]
		s, _ := snap.Phase()
		count.WithLabelValues(string(snap.Spec.Purpose), string(s)).Inc()
		bytes.WithLabelValues(string(snap.Spec.Purpose)).Add(float64(layers.Add(snap)))
		for _, node := range snap.Status.Copies {
			if layersOn[node] == nil {
				layersOn[node] = paddockv1.LayerCounts{}
			}
			held[node] += layersOn[node].Add(snap)
		}
	}
	for _, node := range nodes {
		onNode.WithLabelValues(node.Name).Set(float64(held[node.Name]))
	}
}

func countPools(g *telemetry.Gauges, pools []extv1.SandboxWarmPool) {
	desired := g.New("paddock_pool_desired_sandboxes", "Sandboxes that a pool should keep warm.", "namespace", "pool")
	ready := g.New("paddock_pool_ready_sandboxes", "Sandboxes that a pool can hand out now.", "namespace", "pool")
	slices.SortFunc(pools, func(a, b extv1.SandboxWarmPool) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	for i, p := range pools {
		labels := []string{p.Namespace, p.Name}
		if i >= maxPools {
			labels = []string{"", ""}
		}
		desired.WithLabelValues(labels...).Add(float64(ptr.Deref(p.Spec.Replicas, 1)))
		ready.WithLabelValues(labels...).Add(float64(p.Status.ReadyReplicas))
	}
}

func countNodes(g *telemetry.Gauges, nodes []corev1.Node) {
	count := g.New("paddock_nodes", "Paddock nodes.", "state")
	ready, cordoned, notReady := count.WithLabelValues("Ready"), count.WithLabelValues("Cordoned"), count.WithLabelValues("NotReady")
	for i := range nodes {
		switch {
		case !kube.NodeReady(&nodes[i]):
			notReady.Inc()
		case nodes[i].Spec.Unschedulable:
			cordoned.Inc()
		default:
			ready.Inc()
		}
	}
}
