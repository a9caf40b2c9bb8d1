package drain

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// evictionAnnotation (on a Sandbox) names the node from which its Pod's eviction is being held.
	// It becomes evictionDone when that need be held no longer.
	evictionAnnotation = "paddock.dev/eviction"
	evictionDone       = "(done)"

	// noteAnnotation (on a Sandbox) holds a note, as JSON, until the drained node is back.
	noteAnnotation = "paddock.dev/drain"
)

// note is a drain's latest attempt on a Sandbox. It is written in the patch that begins the attempt.
type note struct {
	Node string      `json:"node"`
	At   metav1.Time `json:"at"`
	// Pause names the snapshot of a pause, and is "" for a move.
	Pause string `json:"pause,omitempty"`
	// Why says why the Sandbox was paused and not moved.
	Why string `json:"why,omitempty"`
}

// noteOf returns the zero note if there is none that can be read.
func noteOf(sb *agentsv1.Sandbox) (n note) {
	if text := sb.Annotations[noteAnnotation]; text == "" || json.Unmarshal([]byte(text), &n) != nil {
		return note{}
	}
	return n
}

func (n note) writeOn(sb *agentsv1.Sandbox) *agentsv1.Sandbox {
	text, _ := json.Marshal(n) // Strings and a time always marshal.
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, noteAnnotation, string(text))
	return sb
}

// pauses reports whether sb is still in the pause that the note began, and not in one of its owner's.
func (n note) pauses(sb *agentsv1.Sandbox) bool {
	return n.Pause != "" && n.Pause == paddockv1.PendingSnapshot(sb) && suspended(sb)
}

// heldOn names the node from which an eviction of sb is being held, or is "".
func heldOn(sb *agentsv1.Sandbox) string {
	if node := sb.Annotations[evictionAnnotation]; node != evictionDone {
		return node
	}
	return ""
}

// withEviction returns a copy of sb with that evictionAnnotation, or with none for "".
func withEviction(sb *agentsv1.Sandbox, value string) *agentsv1.Sandbox {
	sb = sb.DeepCopy()
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, evictionAnnotation, value)
	if value == "" {
		delete(sb.Annotations, evictionAnnotation)
	}
	return sb
}

// markedFor names the nodes whose drains have unfinished business with sb.
func markedFor(sb *agentsv1.Sandbox) (nodes []string) {
	for _, node := range []string{noteOf(sb).Node, heldOn(sb)} {
		if node != "" {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func suspended(sb *agentsv1.Sandbox) bool {
	return sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
}
