package v1alpha1

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// PendingSnapshot returns the name of the snapshot that the Sandbox's next Pod starts from, or "".
// The annotation asks for one. Once that holds a pause, status has the last word, because ordinary
// tools drop and overwrite annotations.
func PendingSnapshot(sb *agentsv1.Sandbox) string {
	for _, name := range []string{sb.Status.Memory.SavedIn(), sb.Annotations[PendingSnapshotAnnotation]} {
		if name != "" && name != sb.Annotations[DiscardSnapshotAnnotation] {
			return name
		}
	}
	return ""
}

// StartingSnapshot is the target of a rollback, or PendingSnapshot, or else the snapshot that the
// Sandbox's Pod template names.
func StartingSnapshot(sb *agentsv1.Sandbox) string {
	return cmp.Or(RollingBackTo(sb), PendingSnapshot(sb), sb.Spec.PodTemplate.ObjectMeta.Annotations[SnapshotAnnotation])
}

// SetPendingSnapshot makes the Sandbox's next Pod start from the named snapshot, on any node.
func SetPendingSnapshot(sb *agentsv1.Sandbox, name string) {
	delete(sb.Annotations, MoveAnnotation)
	delete(sb.Annotations, RollbackAnnotation)
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, PendingSnapshotAnnotation, name)
}

// NewSandbox returns a nameless Sandbox that starts from the snapshot, which must have an origin.
func (s *SandboxSnapshot) NewSandbox() *agentsv1.Sandbox {
	origin := s.Spec.Source.Origin.DeepCopy()
	sb := &agentsv1.Sandbox{
		Namespace: s.Namespace, Labels: origin.Labels,
		Spec: agentsv1.SandboxSpec{SandboxBlueprint: origin.Blueprint},
	}
	SetPendingSnapshot(sb, s.Name)
	sb.Annotations[FromSnapshotAnnotation] = s.Name
	if origin.TemplateName != "" {
		sb.Annotations[agentsv1.SandboxTemplateRefAnnotation] = origin.TemplateName
	}
	return sb
}

// EndsProcesses reports whether sb is to get only the files of the snapshot, and not its processes.
func (s *SandboxSnapshot) EndsProcesses(sb *agentsv1.Sandbox) bool {
	return s.Spec.FilesOnly || sb.Annotations[EndProcessesAnnotation] == s.Name || s.Annotations[E2BDiskOnlyAnnotation] == "true"
}

// NotOnPaddockNode explains why the memory of a Sandbox on an ordinary kubelet cannot be captured.
func NotOnPaddockNode(node string) string {
	return fmt.Sprintf("its Pod is on node %q, an ordinary kubelet, which cannot save memory; give it runtimeClassName: %s",
		node, RuntimeClassName)
}

const (
	// MoveAnnotation (on a Sandbox) names the node that is to restore its pending snapshot, or is
	// AnyOtherNode. It is removed with the pending snapshot. If the move fails, Paddock changes it
	// to the node that the Sandbox came from.
	MoveAnnotation = "paddock.dev/move-to"

	// AnyOtherNode lets a move end on any node but the one that it began on.
	AnyOtherNode = "*"

	// SandboxConditionMoveFailed is True when the latest move was given up. It is absent until one is.
	SandboxConditionMoveFailed agentsv1.ConditionType = "MoveFailed"
	// SandboxReasonMoveStarted means that another move has begun since.
	SandboxReasonMoveStarted = "MoveStarted"
)

// MovingTo returns the value of MoveAnnotation, or "" if the Sandbox is not moving.
func MovingTo(sb *agentsv1.Sandbox) string {
	if PendingSnapshot(sb) == "" {
		return ""
	}
	return sb.Annotations[MoveAnnotation]
}
