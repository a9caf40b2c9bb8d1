package migrate

import (
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// expiryPauseAnnotation named the snapshot of the latest pause at expiry.
const expiryPauseAnnotation = "paddock.dev/expiry-pause"

// forkAnnotation named the Fork snapshot that made a Sandbox.
const forkAnnotation = "paddock.dev/fork"

// sandboxAnnotations are those that format 1 kept state in.
var sandboxAnnotations = []string{expiryPauseAnnotation, forkAnnotation}

// migrateSandbox leaves the rest of the typed status to the Sandbox controller, which derives it.
func migrateSandbox(sb *agentsv1.Sandbox) {
	if name := sb.Annotations[expiryPauseAnnotation]; name != "" && name == paddockv1.PendingSnapshot(sb) && sb.Suspended() {
		sb.Status.LastOperation = &agentsv1.Operation{Type: agentsv1.OperationPause, Snapshot: name, AtExpiry: true, Result: agentsv1.OperationInProgress}
		if sb.Annotations[paddockv1.E2BDiskOnlyAnnotation] == "true" {
			sb.Annotations[paddockv1.EndProcessesAnnotation] = name
		}
	}
	if name := sb.Annotations[forkAnnotation]; name != "" {
		sb.Annotations[paddockv1.FromSnapshotAnnotation] = name
		// A child's lease was a fixed end, which a pause did not stop.
		if end := sb.Spec.ShutdownTime; end != nil && paddockv1.Lease(sb) == 0 {
			sb.Annotations[paddockv1.LeaseAnnotation] = max(end.Sub(sb.CreationTimestamp.Time), time.Second).String()
		}
	}
}
