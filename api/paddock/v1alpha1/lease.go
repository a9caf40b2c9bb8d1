package v1alpha1

import (
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Annotations that change what a Sandbox's shutdownTime means.
const (
	// LeaseAnnotation is a Go duration. The Sandbox has no shutdownTime while it is paused, and gets
	// one this far ahead whenever it runs without one.
	LeaseAnnotation = "paddock.dev/lease"

	// PauseAtExpiryAnnotation, when "true", pauses the Sandbox at its shutdownTime instead of ending it.
	PauseAtExpiryAnnotation = "paddock.dev/pause-at-expiry"

	// WakeOnTrafficAnnotation, when "true", resumes the Sandbox for a request through the front door.
	WakeOnTrafficAnnotation = "paddock.dev/wake-on-traffic"

	// ExpiryPauseAnnotation is set by Paddock. It names the snapshot of the latest pause at expiry.
	ExpiryPauseAnnotation = "paddock.dev/expiry-pause"
)

// Lease returns the Sandbox's lease, or zero if it has none that is a positive duration.
func Lease(sb *agentsv1.Sandbox) time.Duration {
	lease, _ := time.ParseDuration(sb.Annotations[LeaseAnnotation])
	return max(lease, 0)
}

// PausesAtExpiry reports whether the Sandbox is paused at its shutdownTime.
func PausesAtExpiry(sb *agentsv1.Sandbox) bool {
	return sb.Annotations[PauseAtExpiryAnnotation] == "true"
}

// WakesOnTraffic reports whether a request resumes the Sandbox.
func WakesOnTraffic(sb *agentsv1.Sandbox) bool {
	return sb.Annotations[WakeOnTrafficAnnotation] == "true"
}

// OutlivesShutdown reports whether the Sandbox is spared at its shutdownTime.
func OutlivesShutdown(sb *agentsv1.Sandbox) bool {
	return PausesAtExpiry(sb) || Lease(sb) > 0 && sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
}
