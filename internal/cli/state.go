package cli

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// state sums up an object's conditions in a word.
type state string

const (
	stateStarting      state = "Starting"
	stateRunning       state = "Running"
	stateMoving        state = "Moving"
	statePausing       state = "Pausing"
	statePaused        state = "Paused"
	stateSuspending    state = "Suspending"
	stateSuspended     state = "Suspended"
	stateUnschedulable state = "Unschedulable"
	stateCompleted     state = "Completed"
	stateFailed        state = "Failed"
	stateExpired       state = "Expired"
	stateDeleting      state = "Deleting"
	stateCapturing     state = "Capturing"
	stateReady         state = "Ready"
)

// sandboxState returns a sandbox's state and, where the word leaves it open, the reason for it.
func sandboxState(sb *agentsv1.Sandbox) (state, string) {
	var ready metav1.Condition
	if c := sb.Condition(agentsv1.SandboxConditionReady); c != nil {
		ready = *c
	}
	suspend := sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
	pause := suspend && sb.Annotations[paddockv1.PendingSnapshotAnnotation] != ""
	stopped := sb.Is(agentsv1.SandboxConditionSuspended)
	switch {
	case sb.DeletionTimestamp != nil:
		return stateDeleting, ""
	case ready.Reason == agentsv1.SandboxReasonExpired:
		return stateExpired, ""
	case pause && stopped:
		return statePaused, ""
	case pause:
		return statePausing, ""
	case suspend && stopped:
		return stateSuspended, ""
	case suspend:
		return stateSuspending, ""
	case ready.Status == metav1.ConditionTrue:
		return stateRunning, ""
	case ready.Reason == agentsv1.SandboxReasonPodSucceeded:
		return stateCompleted, ""
	case sb.Is(agentsv1.SandboxConditionStalled):
		stalled := sb.Condition(agentsv1.SandboxConditionStalled)
		if stalled.Reason == corev1.PodReasonUnschedulable {
			return stateUnschedulable, stalled.Message
		}
		return stateFailed, stalled.Message
	case ready.Reason == agentsv1.SandboxReasonPodFailed:
		return stateFailed, ready.Message
	case paddockv1.MovingTo(sb) != "":
		return stateMoving, ""
	}
	return stateStarting, ready.Message
}

// snapshotState returns a snapshot's state and, if it failed, the reason.
func snapshotState(snap *paddockv1.SandboxSnapshot) (state, string) {
	ready := meta.FindStatusCondition(snap.Status.Conditions, paddockv1.SnapshotConditionReady)
	switch {
	case snap.DeletionTimestamp != nil:
		return stateDeleting, ""
	case ready == nil:
		return stateCapturing, ""
	case ready.Status == metav1.ConditionTrue:
		return stateReady, ""
	}
	return stateFailed, ready.Message
}

// whyNotRunning says why no command can run in a sandbox, and what to do. It is nil if one can.
func whyNotRunning(sb *agentsv1.Sandbox) error {
	switch s, reason := sandboxState(sb); s {
	case stateRunning:
		return nil
	case statePaused, statePausing:
		return fmt.Errorf(`sandbox %q is paused: run "paddock resume %[1]s"`, sb.Name)
	case stateSuspended, stateSuspending:
		return fmt.Errorf(`sandbox %q is suspended: run "paddock resume %[1]s"`, sb.Name)
	case stateExpired:
		return fmt.Errorf("sandbox %q has expired: its lease ran out", sb.Name)
	case stateCompleted:
		return fmt.Errorf(`sandbox %q has finished its command: see "paddock logs %[1]s"`, sb.Name)
	case stateDeleting:
		return fmt.Errorf("sandbox %q is being deleted", sb.Name)
	case stateStarting:
		return fmt.Errorf(`sandbox %q is still starting: "paddock resume %[1]s" waits for it`, sb.Name)
	default:
		return fmt.Errorf("sandbox %q is not running: %s", sb.Name, reason)
	}
}
