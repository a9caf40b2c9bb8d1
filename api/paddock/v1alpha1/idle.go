package v1alpha1

import (
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// PauseWhenIdleAnnotation is a Go duration. The Sandbox is paused once it has had no command and no
// connection through its node for this long.
const PauseWhenIdleAnnotation = "paddock.dev/pause-when-idle"

// IdleLimit returns how long the Sandbox may be idle, which is at least a second, or zero for ever.
func IdleLimit(sb *agentsv1.Sandbox) time.Duration {
	limit, _ := time.ParseDuration(sb.Annotations[PauseWhenIdleAnnotation])
	if limit <= 0 {
		return 0
	}
	return max(limit, time.Second)
}
