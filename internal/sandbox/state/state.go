// Package state sums up the conditions of a sandbox or a snapshot in a word, the same for every interface.
package state

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// State is such a word.
type State string

// Capturing and Ready are for snapshots alone, and Failed and Deleting for both kinds.
const (
	Starting      State = "Starting"
	Running       State = "Running"
	Moving        State = "Moving"
	Pausing       State = "Pausing"
	Paused        State = "Paused"
	Suspending    State = "Suspending"
	Suspended     State = "Suspended"
	Unschedulable State = "Unschedulable"
	Completed     State = "Completed"
	Failed        State = "Failed"
	Expired       State = "Expired"
	Deleting      State = "Deleting"
	Capturing     State = "Capturing"
	Ready         State = "Ready"
)

// OfSandboxes lists all that Of returns.
func OfSandboxes() []State {
	return []State{Starting, Running, Moving, Pausing, Paused, Suspending, Suspended, Unschedulable, Completed, Failed, Expired, Deleting}
}

// Of returns a sandbox's state and, where the word leaves it open, the reason for it.
func Of(sb *agentsv1.Sandbox) (State, string) {
	var ready metav1.Condition
	if c := sb.Condition(agentsv1.SandboxConditionReady); c != nil {
		ready = *c
	}
	suspend := sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
	pause := suspend && sb.Annotations[paddockv1.PendingSnapshotAnnotation] != ""
	stopped := sb.Is(agentsv1.SandboxConditionSuspended)
	switch {
	case sb.DeletionTimestamp != nil:
		return Deleting, ""
	case ready.Reason == agentsv1.SandboxReasonExpired:
		return Expired, ""
	case pause && stopped:
		return Paused, ""
	case pause:
		return Pausing, ""
	case suspend && stopped:
		return Suspended, ""
	case suspend:
		return Suspending, ""
	case ready.Status == metav1.ConditionTrue:
		return Running, ""
	case ready.Reason == agentsv1.SandboxReasonPodSucceeded:
		return Completed, ""
	case sb.Is(agentsv1.SandboxConditionStalled):
		stalled := sb.Condition(agentsv1.SandboxConditionStalled)
		if stalled.Reason == corev1.PodReasonUnschedulable {
			return Unschedulable, stalled.Message
		}
		return Failed, stalled.Message
	case ready.Reason == agentsv1.SandboxReasonPodFailed:
		return Failed, ready.Message
	case paddockv1.MovingTo(sb) != "":
		return Moving, ""
	}
	return Starting, ready.Message
}

// OfSnapshot returns a snapshot's state and, if it failed, the reason.
func OfSnapshot(snap *paddockv1.SandboxSnapshot) (State, string) {
	ready := meta.FindStatusCondition(snap.Status.Conditions, paddockv1.SnapshotConditionReady)
	switch {
	case snap.DeletionTimestamp != nil:
		return Deleting, ""
	case ready == nil:
		return Capturing, ""
	case ready.Status == metav1.ConditionTrue:
		return Ready, ""
	}
	return Failed, ready.Message
}
