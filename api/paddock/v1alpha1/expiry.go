package v1alpha1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Annotations that say when a Sandbox stops and starts by itself. Durations are in Go's syntax.
const (
	// LeaseAnnotation is how long the Sandbox may run if it has no shutdownTime. The lease starts when
	// the Sandbox is Ready, and again after each resume.
	LeaseAnnotation = "paddock.dev/lease"

	// NextLeaseAnnotation takes the place of LeaseAnnotation until the next pause, which removes it.
	NextLeaseAnnotation = "paddock.dev/next-lease"

	// PauseAtExpiryAnnotation, when "true", pauses the Sandbox when it expires, instead of ending it.
	PauseAtExpiryAnnotation = "paddock.dev/pause-at-expiry"

	// PauseWhenIdleAnnotation pauses the Sandbox once it has had no command and no connection through
	// its node for this long.
	PauseWhenIdleAnnotation = "paddock.dev/pause-when-idle"

	// WakeOnTrafficAnnotation, when "true", resumes the Sandbox for a request through the server.
	WakeOnTrafficAnnotation = "paddock.dev/wake-on-traffic"
)

// positiveDuration returns zero for an annotation that is absent or is no positive duration.
func positiveDuration(sb *agentsv1.Sandbox, annotation string) time.Duration {
	d, _ := time.ParseDuration(sb.Annotations[annotation])
	return max(d, 0)
}

// Lease returns the lease that applies until the Sandbox is next paused, or zero if it has none.
func Lease(sb *agentsv1.Sandbox) time.Duration {
	return cmp.Or(positiveDuration(sb, NextLeaseAnnotation), positiveDuration(sb, LeaseAnnotation))
}

// PausesAtExpiry reports whether the Sandbox is paused when it expires.
func PausesAtExpiry(sb *agentsv1.Sandbox) bool {
	return sb.Annotations[PauseAtExpiryAnnotation] == "true"
}

// ExpiresOnlyWhileRunning reports whether a pause stops the Sandbox's clock, and cancels its shutdownTime.
func ExpiresOnlyWhileRunning(sb *agentsv1.Sandbox) bool {
	return Lease(sb) > 0 || PausesAtExpiry(sb)
}

// ShutdownTime returns spec.shutdownTime, or nil if that is unset or a pause has cancelled it.
func ShutdownTime(sb *agentsv1.Sandbox) *metav1.Time {
	end, cancelled := sb.Spec.ShutdownTime, ptr.Deref(sb.Status.Expiry, agentsv1.Expiry{}).CancelledShutdownTime
	if end.Equal(cancelled) || sb.Suspended() && ExpiresOnlyWhileRunning(sb) {
		return nil
	}
	return end
}

// ExpiresAt returns when the Sandbox expires, or nil if no clock is running. Unlike status.expiry.time,
// it takes in a shutdownTime, a pause or a removed lease that the controller has yet to see.
func ExpiresAt(sb *agentsv1.Sandbox) *metav1.Time {
	if end := ShutdownTime(sb); end != nil {
		return end
	}
	if e := sb.Status.Expiry; e != nil && e.Lease != nil && Lease(sb) > 0 && !sb.Suspended() {
		return e.Time
	}
	return nil
}

// IdleLimit returns how long the Sandbox may be idle, which is at least a second, or zero for ever.
func IdleLimit(sb *agentsv1.Sandbox) time.Duration {
	if limit := positiveDuration(sb, PauseWhenIdleAnnotation); limit > 0 {
		return max(limit, time.Second)
	}
	return 0
}

// WakesOnTraffic reports whether a request resumes the Sandbox.
func WakesOnTraffic(sb *agentsv1.Sandbox) bool {
	return sb.Annotations[WakeOnTrafficAnnotation] == "true"
}
