package snapshot

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// The quota of a namespace whose ResourceQuotas do not name these resources.
const (
	defaultQuotaCount = 10_000
	defaultQuotaBytes = 1 << 40
)

// checkQuota holds a new Named snapshot to its namespace's quota. Kubernetes' own counting is not
// used: it knows no bytes, costs each fork and pause a write, and would refuse the pause that a
// drain or a shutdown needs.
func (r *reconciler) checkQuota(ctx context.Context, namespace string) (*refusal, error) {
	var quotas corev1.ResourceQuotaList
	if err := r.cache.List(ctx, &quotas, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("listing quotas: %w", err)
	}
	var snaps paddockv1.SandboxSnapshotList
	if err := r.client.List(ctx, &snaps, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	return overQuota(quotas.Items, snaps.Items), nil
}

// overQuota refuses one more snapshot if a limit has been reached. A snapshot's size is known only
// afterwards, so those under way may pass the limit on bytes.
func overQuota(quotas []corev1.ResourceQuota, snaps []paddockv1.SandboxSnapshot) *refusal {
	var count, bytes int64
	layers := paddockv1.LayerCounts{}
	for i := range snaps {
		if snap := &snaps[i]; snap.Spec.Purpose == paddockv1.PurposeNamed && snap.Spec.Source != nil && !snap.Failed() {
			count, bytes = count+1, bytes+layers.Add(snap)
		}
	}
	for _, q := range []struct {
		name           corev1.ResourceName
		used, fallback *resource.Quantity
	}{
		{paddockv1.ResourceSnapshots, resource.NewQuantity(count, resource.DecimalSI), resource.NewQuantity(defaultQuotaCount, resource.DecimalSI)},
		{paddockv1.ResourceSnapshotBytes, resource.NewQuantity(bytes, resource.BinarySI), resource.NewQuantity(defaultQuotaBytes, resource.BinarySI)},
	} {
		if limit := cmp.Or(strictest(quotas, q.name), q.fallback); q.used.Cmp(*limit) >= 0 {
			return &refusal{agentsv1.SandboxReasonForbidden, fmt.Sprintf(
				"exceeded quota: the namespace has used %s of %s %s; delete a snapshot, or raise that in a ResourceQuota", q.used, limit, q.name)}
		}
	}
	return nil
}

// strictest returns nil if no quota names the resource.
func strictest(quotas []corev1.ResourceQuota, name corev1.ResourceName) (limit *resource.Quantity) {
	for i := range quotas {
		if hard, ok := quotas[i].Spec.Hard[name]; ok && (limit == nil || hard.Cmp(*limit) < 0) {
			limit = &hard
		}
	}
	return limit
}
