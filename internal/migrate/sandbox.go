package migrate

import (
	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// expiryPauseAnnotation named the snapshot of the latest pause at expiry.
const expiryPauseAnnotation = "paddock.dev/expiry-pause"

// sandboxAnnotations are those that format 1 kept state in.
var sandboxAnnotations = []string{expiryPauseAnnotation}

// migrateSandbox leaves the rest of the typed status to the Sandbox controller, which derives it.
func migrateSandbox(sb *agentsv1.Sandbox) {
	if name := sb.Annotations[expiryPauseAnnotation]; name != "" && name == paddockv1.PendingSnapshot(sb) && sb.Suspended() {
		sb.Status.LastOperation = &agentsv1.Operation{Type: agentsv1.OperationPause, Snapshot: name, AtExpiry: true, Result: agentsv1.OperationInProgress}
	}
}
