package cli

import (
	"fmt"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// whyNotRunning says why no command can run in a sandbox, and what to do. It is nil if one can.
func whyNotRunning(sb *agentsv1.Sandbox) error {
	switch s, reason := sb.Phase(), sb.Status.Message; s {
	case agentsv1.SandboxRunning, agentsv1.SandboxMoving:
		return nil
	case agentsv1.SandboxPaused, agentsv1.SandboxPausing:
		return fmt.Errorf(`sandbox %q is paused: run "paddock resume %[1]s"`, sb.Name)
	case agentsv1.SandboxSuspended, agentsv1.SandboxSuspending:
		return fmt.Errorf(`sandbox %q is suspended: run "paddock resume %[1]s"`, sb.Name)
	case agentsv1.SandboxExpired:
		return fmt.Errorf("sandbox %q has expired: its lease ran out", sb.Name)
	case agentsv1.SandboxCompleted:
		return fmt.Errorf(`sandbox %q has finished its command: see "paddock logs %[1]s"`, sb.Name)
	case agentsv1.SandboxDeleting:
		return fmt.Errorf("sandbox %q is being deleted", sb.Name)
	case agentsv1.SandboxStarting:
		if sb.Status.PodUID != "" { // Its Pod has started, and something else is in the way.
			return fmt.Errorf("sandbox %q is not ready: %s", sb.Name, reason)
		}
		return fmt.Errorf(`sandbox %q is still starting: "paddock resume %[1]s" waits for it`, sb.Name)
	default:
		return fmt.Errorf("sandbox %q is not running: %s", sb.Name, reason)
	}
}
