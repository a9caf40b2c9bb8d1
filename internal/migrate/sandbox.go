package migrate

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// The annotations that format 1 kept a Sandbox's state in.
const (
	// expiryPauseAnnotation named the snapshot of the latest pause at expiry.
	expiryPauseAnnotation = "paddock.dev/expiry-pause"
	// forkAnnotation named the Fork snapshot that made a Sandbox.
	forkAnnotation = "paddock.dev/fork"
	// drainAnnotation held a drain's latest attempt on a Sandbox, as JSON.
	drainAnnotation = "paddock.dev/drain"
	// evictionAnnotation named the node of an eviction that was being held, or was "(done)".
	evictionAnnotation = "paddock.dev/eviction"
	// uploadKeyAnnotation just goes, since the server's own key signs upload URLs.
	uploadKeyAnnotation = "paddock.dev/e2b-upload-key"
)

var sandboxAnnotations = []string{expiryPauseAnnotation, forkAnnotation, drainAnnotation, evictionAnnotation, uploadKeyAnnotation}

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

func migrateDrain(sb *agentsv1.Sandbox) {
	var note struct {
		Node, Pause, Why string
		At               metav1.Time
	}
	if json.Unmarshal([]byte(sb.Annotations[drainAnnotation]), &note) == nil && note.Node != "" && !note.At.IsZero() {
		sb.Status.Drain = &agentsv1.SandboxDrain{NodeName: note.Node, Time: note.At, Operation: agentsv1.OperationPause, Snapshot: note.Pause, Reason: note.Why}
		if note.Pause == "" {
			sb.Status.Drain.Operation, sb.Status.Drain.Snapshot = agentsv1.OperationMove, paddockv1.PendingSnapshot(sb)
		}
	}
	switch node := sb.Annotations[evictionAnnotation]; node {
	case "":
	case "(done)":
		sb.Status.Eviction = &agentsv1.SandboxEviction{Released: true}
	default:
		sb.Status.Eviction = &agentsv1.SandboxEviction{NodeName: node}
	}
}
