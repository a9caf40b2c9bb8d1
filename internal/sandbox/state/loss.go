package state

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Loss is state that a sandbox lost without anyone asking for that.
type Loss struct {
	// At is when it was noticed.
	At time.Time
	// Files is true if files went as well as processes.
	Files bool
	// Message is a sentence that says what went, and why.
	Message string
}

// LossOf returns a sandbox's latest loss, or nil if it has had none. It is apart from the State,
// since a sandbox that has had one can be in any.
func LossOf(sb *agentsv1.Sandbox) *Loss {
	// Unlike other conditions, it holds whatever has changed in the spec since.
	c := meta.FindStatusCondition(sb.Status.Conditions, agentsv1.SandboxConditionStateLost.String())
	if c == nil || c.Status != metav1.ConditionTrue {
		return nil
	}
	return &Loss{At: c.LastTransitionTime.UTC(), Files: c.Reason != agentsv1.SandboxReasonProcessesRestarted, Message: c.Message}
}

// Summary is the loss in a few words.
func (l *Loss) Summary() string {
	if l.Files {
		return "lost files and processes"
	}
	return "lost processes"
}

// String tells of the loss in full, to follow the sandbox's name. It is empty for nil.
func (l *Loss) String() string {
	if l == nil {
		return ""
	}
	return fmt.Sprintf("%s at %s. %s", l.Summary(), l.At.Format(time.RFC3339), l.Message)
}
