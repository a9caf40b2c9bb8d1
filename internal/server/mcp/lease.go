package mcp

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	defaultTTLSeconds = 60 * 60
	maxTTLSeconds     = 24 * 60 * 60
)

func leaseOf(ttlSeconds int) (time.Duration, error) {
	seconds, err := within("ttl_seconds", ttlSeconds, defaultTTLSeconds, maxTTLSeconds)
	return time.Duration(seconds) * time.Second, err
}

// padded is a lease and a tenth more, so that most uses find enough of it left and write nothing.
func padded(lease time.Duration) time.Duration { return lease + lease/10 }

// startingTTL is what a new sandbox has until it runs. No start outlasts it, however short the lease.
func startingTTL(lease time.Duration) time.Duration { return max(padded(lease), callTimeout) }

// firstEnd returns the shutdownTime of a sandbox whose lease begins now, or nil if the present one will do.
func firstEnd(sb *agentsv1.Sandbox, now time.Time) *metav1.Time {
	if latest := agentsv1.DeleteAt(now.Add(padded(paddockv1.Lease(sb)))).ShutdownTime; latest.Before(sb.Spec.ShutdownTime) {
		return latest
	}
	return renewal(sb, now)
}

// renewal returns the shutdownTime that leaves sb its whole lease after a use that ends by then. It
// is nil if the present one does, or if sb has a fixed end or none.
func renewal(sb *agentsv1.Sandbox, useEnds time.Time) *metav1.Time {
	lease, end := paddockv1.Lease(sb), paddockv1.ExpiresAt(sb)
	if lease == 0 || end == nil || !end.Time.Before(useEnds.Add(lease)) {
		return nil
	}
	return agentsv1.DeleteAt(useEnds.Add(padded(lease))).ShutdownTime
}

// use finds a sandbox, and renews its lease for a use that takes at most that long.
func (t tools) use(ctx context.Context, namespace, name string, takes time.Duration) (*agentsv1.Sandbox, error) {
	for {
		sb, err := t.find(ctx, namespace, name)
		if err != nil {
			return nil, err
		}
		end := renewal(sb, time.Now().Add(takes))
		if end == nil {
			return sb, nil
		}
		// The lock keeps a short use from undoing the renewal of a long one.
		patch := client.MergeFromWithOptions(sb.DeepCopy(), client.MergeFromWithOptimisticLock{})
		sb.Spec.ShutdownTime = end
		if err := t.kube.Patch(ctx, sb, patch); !apierrors.IsConflict(err) {
			return sb, err
		}
	}
}

// grant turns a Sandbox's fixed end into a lease, and reads the Sandbox into sb.
func (t tools) grant(ctx context.Context, sb *agentsv1.Sandbox, lease time.Duration) error {
	patch := client.MergeFrom(sb.DeepCopy())
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.LeaseAnnotation, lease.String())
	return t.kube.Patch(ctx, sb, patch)
}

// beginLease counts the lease of a sandbox that has just started from now, and describes the sandbox.
func (t tools) beginLease(ctx context.Context, sb *agentsv1.Sandbox) (sandboxView, error) {
	end := firstEnd(sb, time.Now())
	if end == nil {
		return viewOf(sb), nil
	}
	patch := client.MergeFrom(sb.DeepCopy())
	sb.Spec.ShutdownTime = end
	view := viewOf(sb) // Just after the write, it would seem to be starting.
	if err := t.kube.Patch(ctx, sb, patch); err != nil {
		return sandboxView{}, fmt.Errorf("sandbox %q was made, and list shows when it expires, but its lease could not be set: %w", sb.Name, err)
	}
	return view, nil
}
