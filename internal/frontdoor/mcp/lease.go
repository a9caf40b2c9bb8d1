package mcp

import (
	"context"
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

// renewal returns the shutdownTime that leaves sb its whole lease after a use that ends by then. It
// is nil if the present one does, or if sb has a fixed end or none.
func renewal(sb *agentsv1.Sandbox, useEnds time.Time) *metav1.Time {
	lease, end := paddockv1.Lease(sb), sb.Spec.ShutdownTime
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
