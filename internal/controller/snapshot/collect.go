package snapshot

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// collect deletes a Pause or Fork snapshot that nothing needs. Its node then removes the files.
func (r *reconciler) collect(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	if needed, err := r.needed(ctx, snap); needed || err != nil {
		return err
	}
	return kube.DeleteUnchanged(ctx, r.client, snap)
}

// needed lets the cache say yes, which it does for every paused sandbox at no cost. A wrong no
// would destroy someone's work, so that is confirmed with the API server.
func (r *reconciler) needed(ctx context.Context, snap *paddockv1.SandboxSnapshot) (bool, error) {
	var holders agentsv1.SandboxList
	err := r.cache.List(ctx, &holders, client.InNamespace(snap.Namespace), client.MatchingFields{pendingIndex: snap.Name}, client.UnsafeDisableDeepCopy)
	if err != nil || len(holders.Items) > 0 {
		return true, err
	}
	if snap.Spec.Source == nil {
		return false, nil
	}
	if used, err := r.used(ctx, snap); used {
		return true, err
	}
	for _, name := range append(childNames(snap), snap.Spec.SandboxName) {
		sb, err := kube.Find[agentsv1.Sandbox](ctx, r.live, snap.Namespace, name)
		if err != nil || sb != nil && paddockv1.PendingSnapshot(sb) == snap.Name {
			return true, err
		}
	}
	var copies paddockv1.SandboxSnapshotList
	if err := r.live.List(ctx, &copies, client.InNamespace(snap.Namespace), client.MatchingFields{paddockv1.SnapshotCopyOfField: string(snap.UID)}); err != nil {
		return true, fmt.Errorf("listing copies: %w", err)
	}
	return slices.ContainsFunc(copies.Items, func(c paddockv1.SandboxSnapshot) bool { return c.Outcome() == nil }), nil
}
