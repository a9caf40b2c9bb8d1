package v1alpha1

import agentsv1 "paddock.dev/paddock/api/agents/v1beta1"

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
