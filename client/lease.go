package client

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// Lease limits how long a sandbox runs. It counts from when the sandbox is Ready, stops while it is
// paused, and starts afresh at each resume. The zero value is no lease.
type Lease struct {
	Duration time.Duration
	// First, unless it is zero, takes the place of Duration until the next pause.
	First time.Duration
	// Pause pauses the sandbox at the end of the lease. Otherwise it is deleted.
	Pause bool
}

// Apply gives sb the lease, unless that is the zero value. A sandbox that pauses at expiry still does.
func (l Lease) Apply(sb *agentsv1.Sandbox) {
	if l.Duration == 0 {
		return
	}
	sb.Spec.ShutdownPolicy = new(agentsv1.ShutdownPolicyDelete)
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.LeaseAnnotation, l.Duration.String())
	delete(sb.Annotations, paddockv1.NextLeaseAnnotation)
	if l.First != 0 && l.First != l.Duration {
		sb.Annotations[paddockv1.NextLeaseAnnotation] = l.First.String()
	}
	if l.Pause {
		sb.Annotations[paddockv1.PauseAtExpiryAnnotation] = "true"
	}
}

// EndOf returns when a sandbox expires, or nil if it has no end or its lease is stopped. A lease
// that is about to start counts from now.
func EndOf(sb *agentsv1.Sandbox, now time.Time) *metav1.Time {
	if leaseAboutToStart(sb) {
		return &metav1.Time{Time: now.Add(paddockv1.Lease(sb))}
	}
	return paddockv1.ExpiresAt(sb)
}

func leaseAboutToStart(sb *agentsv1.Sandbox) bool {
	lease, e := paddockv1.Lease(sb), sb.Status.Expiry
	started := e != nil && e.LeaseStarted && e.Lease != nil && e.Lease.Duration == lease
	return lease > 0 && !started && !sb.Suspended() && paddockv1.ShutdownTime(sb) == nil
}

// Keep removes a sandbox's lease or fixed end if d is zero. Otherwise it is KeepFor. The end of a
// claimed sandbox is its claim's, so that is changed too.
func (c *Client) Keep(ctx context.Context, key client.ObjectKey, d time.Duration) (*agentsv1.Sandbox, error) {
	edit := KeepFor(d)
	switch {
	case d < 0:
		return nil, apierrors.NewBadRequest("the time to keep a sandbox for must not be negative")
	case d == 0:
		edit = keepForever
	}
	sb, err := c.update(ctx, key, edit)
	if err != nil || claimOf(sb) == nil {
		return sb, err
	}
	return sb, kube.Retry(ctx, conflictBackoff, lostRace, func(ctx context.Context) error {
		claim := claimOf(sb)
		if err := c.kube.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil {
			return err
		}
		_, err := patch(ctx, c.kube, claim, func(claim *extv1.SandboxClaim) error {
			switch life := claim.Spec.Lifecycle; {
			case life == nil || life.ShutdownTime == nil:
			case d == 0:
				life.ShutdownTime = nil
			case time.Until(life.ShutdownTime.Time) < d:
				life.ShutdownTime = agentsv1.DeleteAt(time.Now().Add(d)).ShutdownTime
			}
			return nil
		})
		return err
	})
}

func keepForever(sb *agentsv1.Sandbox) error {
	sb.Spec.ShutdownTime = nil
	for _, key := range []string{paddockv1.LeaseAnnotation, paddockv1.NextLeaseAnnotation, paddockv1.PauseAtExpiryAnnotation} {
		delete(sb.Annotations, key)
	}
	return nil
}

// KeepFor makes a sandbox last for at least d from now, and from each resume if it has a lease. It
// never brings an end nearer, and gives none to a sandbox that has none.
func KeepFor(d time.Duration) Edit {
	return func(sb *agentsv1.Sandbox) error {
		extend(sb, time.Now(), d)
		if lease := standingLease(sb); lease > 0 && lease < d {
			sb.Annotations[paddockv1.LeaseAnnotation] = d.String()
		}
		return nil
	}
}

// Renew leaves a running sandbox its whole lease after a use that takes at most busy. It adds a tenth
// of the lease, so that most uses find enough left and write nothing. A fixed end stays as it is.
func (c *Client) Renew(ctx context.Context, sb *agentsv1.Sandbox, busy time.Duration) (*agentsv1.Sandbox, error) {
	return c.Update(ctx, sb, func(sb *agentsv1.Sandbox) error {
		renew(sb, time.Now(), busy)
		return nil
	})
}

// Padded is a lease and the tenth that Renew adds.
func Padded(lease time.Duration) time.Duration { return lease + lease/10 }

func renew(sb *agentsv1.Sandbox, now time.Time, busy time.Duration) {
	if lease, end := standingLease(sb), EndOf(sb, now); lease > 0 && end != nil && end.Sub(now) < busy+lease {
		extend(sb, now, busy+Padded(lease))
	}
}

// extend moves a sandbox's end to d from now, if it is nearer. A lease that has yet to start gets no
// shutdownTime, which would run out during a resume that has to wait.
func extend(sb *agentsv1.Sandbox, now time.Time, d time.Duration) {
	switch end := EndOf(sb, now); {
	case end == nil || end.Sub(now) >= d:
	case leaseAboutToStart(sb):
		sb.Annotations[paddockv1.NextLeaseAnnotation] = d.String()
	default:
		sb.Spec.ShutdownTime = agentsv1.DeleteAt(now.Add(d)).ShutdownTime
	}
}

// standingLease returns the lease that a resume would start, or zero.
func standingLease(sb *agentsv1.Sandbox) time.Duration {
	lease, _ := time.ParseDuration(sb.Annotations[paddockv1.LeaseAnnotation])
	return lease
}
