package migrate

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// drainAnnotation held a drain's latest attempt on a Sandbox, as JSON.
	drainAnnotation = "paddock.dev/drain"
	// evictionAnnotation named the node of an eviction that was being held, or was "(done)".
	evictionAnnotation = "paddock.dev/eviction"
)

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
