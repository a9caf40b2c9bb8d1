package pool

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

// Taker takes members out of pools with one write and no claim, which leaves them plain Sandboxes.
type Taker struct {
	// Cache is that of a manager that has been through Setup.
	Cache  client.Reader
	Writer client.Writer

	// taking holds the UIDs of the members being taken, so that concurrent calls try different ones.
	taking sync.Map
}

// Take returns a Ready Sandbox that t would make as it is, from any pool of t, or nil if there is
// none. What edit changes is part of the write that takes it.
func (k *Taker) Take(ctx context.Context, t *extv1.SandboxTemplate, edit func(*agentsv1.Sandbox)) (*agentsv1.Sandbox, error) {
	var pools extv1.SandboxWarmPoolList
	if err := k.Cache.List(ctx, &pools, client.InNamespace(t.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	stale := staleFor(t)
	for _, p := range pools.Items {
		if p.Spec.TemplateRef.Name != t.Name {
			continue
		}
		members, err := OwnedBy(ctx, k.Cache, &p)
		if err != nil {
			return nil, err
		}
		for _, member := range slices.DeleteFunc(Offers(&p, t, members), stale) {
			if sb, err := k.take(ctx, member, edit); sb != nil || err != nil {
				return sb, err
			}
		}
	}
	return nil, nil
}

// take returns nil if the member is not Ready, or someone else is first.
func (k *Taker) take(ctx context.Context, member *agentsv1.Sandbox, edit func(*agentsv1.Sandbox)) (*agentsv1.Sandbox, error) {
	if !IsReady(member) {
		return nil, nil
	}
	if _, busy := k.taking.LoadOrStore(member.UID, nil); busy {
		return nil, nil
	}
	defer k.taking.Delete(member.UID)
	sb := member.DeepCopy()
	Release(sb)
	edit(sb)
	switch err := k.Writer.Patch(ctx, sb, client.MergeFromWithOptions(member, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("taking %q from its pool: %w", member.Name, err)
	}
	return sb, nil
}

// Release removes all that makes sb a member of a pool.
func Release(sb *agentsv1.Sandbox) {
	sb.OwnerReferences = nil
	delete(sb.Labels, agentsv1.SandboxWarmPoolLabel)
	delete(sb.Labels, agentsv1.SandboxTemplateHashLabel)
}
