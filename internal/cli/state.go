package cli

import (
	"fmt"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/sandbox/state"
)

// whyNotRunning says why no command can run in a sandbox, and what to do. It is nil if one can.
func whyNotRunning(sb *agentsv1.Sandbox) error {
	switch s, reason := state.Of(sb); s {
	case state.Running:
		return nil
	case state.Paused, state.Pausing:
		return fmt.Errorf(`sandbox %q is paused: run "paddock resume %[1]s"`, sb.Name)
	case state.Suspended, state.Suspending:
		return fmt.Errorf(`sandbox %q is suspended: run "paddock resume %[1]s"`, sb.Name)
	case state.Expired:
		return fmt.Errorf("sandbox %q has expired: its lease ran out", sb.Name)
	case state.Completed:
		return fmt.Errorf(`sandbox %q has finished its command: see "paddock logs %[1]s"`, sb.Name)
	case state.Deleting:
		return fmt.Errorf("sandbox %q is being deleted", sb.Name)
	case state.Starting:
		if sb.Status.PodUID != "" { // Its Pod has started, and something else is in the way.
			return fmt.Errorf("sandbox %q is not ready: %s", sb.Name, reason)
		}
		return fmt.Errorf(`sandbox %q is still starting: "paddock resume %[1]s" waits for it`, sb.Name)
	default:
		return fmt.Errorf("sandbox %q is not running: %s", sb.Name, reason)
	}
}
