package v1beta1

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionType names one of a Sandbox's conditions.
type ConditionType string

// String returns the name as it appears in status.
func (c ConditionType) String() string { return string(c) }

// The Ready condition and its reasons.
const (
	// SandboxConditionReady is True while the Sandbox can be used.
	SandboxConditionReady ConditionType = "Ready"
	// SandboxReasonDependenciesReady means that the Pod is Ready, and the Service exists if wanted.
	SandboxReasonDependenciesReady = "DependenciesReady"
	// SandboxReasonDependenciesNotReady means that the Sandbox is on its way to running.
	SandboxReasonDependenciesNotReady = "DependenciesNotReady"
	// SandboxReasonSuspended means that the Sandbox has been told not to run.
	SandboxReasonSuspended = "SandboxSuspended"
	// SandboxReasonPodTerminating means that the Pod is being deleted.
	SandboxReasonPodTerminating = "PodTerminating"
	// SandboxReasonExpired means that shutdownTime has passed.
	SandboxReasonExpired = "SandboxExpired"
	// SandboxReasonReconcilerError means that a child could not be written. It is tried again.
	SandboxReasonReconcilerError = "ReconcilerError"
	// SandboxReasonInvalidConfiguration means that the API server finds a child invalid.
	SandboxReasonInvalidConfiguration = "InvalidConfiguration"
	// SandboxReasonMultiplePods means that more than one Pod has the Sandbox as its controller.
	SandboxReasonMultiplePods = "MultiplePods"
	// SandboxReasonSnapshotNotFound means that the snapshot to start from does not exist.
	SandboxReasonSnapshotNotFound = "SnapshotNotFound"
	// SandboxReasonSnapshotFailed means that the snapshot to start from was never captured.
	SandboxReasonSnapshotFailed = "SnapshotFailed"
	// SandboxReasonRestoreFailed means that the node could not restore the snapshot, which is kept.
	SandboxReasonRestoreFailed = "RestoreFailed"
)

// The Suspended condition and its reasons.
const (
	// SandboxConditionSuspended is True once a suspended Sandbox's Pod is gone.
	SandboxConditionSuspended ConditionType = "Suspended"
	// SandboxReasonSuspendedPodTerminated means that the Pod is gone.
	SandboxReasonSuspendedPodTerminated = "PodTerminated"
	// SandboxReasonSuspendedPodNotTerminated means that the Pod is still there.
	SandboxReasonSuspendedPodNotTerminated = "PodNotTerminated"
	// SandboxReasonSuspendedPodNotOwned means that the Pod belongs to something else, and stays.
	SandboxReasonSuspendedPodNotOwned = "PodNotOwned"
	// SandboxReasonSuspendedPodStateUnknown means that the Pod could not be read.
	SandboxReasonSuspendedPodStateUnknown = "PodStateUnknown"
	// SandboxReasonNotSuspended means that operatingMode is Running.
	SandboxReasonNotSuspended = "NotSuspended"
)

// The Finished condition and its reasons.
const (
	// SandboxConditionFinished is True while the Pod has ended. It is absent until one has.
	SandboxConditionFinished ConditionType = "Finished"
	// SandboxReasonPodSucceeded means that every container exited with 0.
	SandboxReasonPodSucceeded = "PodSucceeded"
	// SandboxReasonPodFailed means that the Pod ended in any other way.
	SandboxReasonPodFailed = "PodFailed"
	// SandboxReasonNotFinished means that another Pod has replaced the one that ended.
	SandboxReasonNotFinished = "NotFinished"
)

// The PodScheduled condition and its reasons, beside the scheduler's own.
const (
	// SandboxConditionPodScheduled follows the Pod's condition of the same name.
	SandboxConditionPodScheduled ConditionType = "PodScheduled"
	// SandboxReasonPodScheduled means that the Pod has a node.
	SandboxReasonPodScheduled = "PodScheduled"
	// SandboxReasonPodSchedulingUnknown means that the scheduler has not reported yet.
	SandboxReasonPodSchedulingUnknown = "PodSchedulingUnknown"
	// SandboxReasonPodAbsent means that there is no Pod.
	SandboxReasonPodAbsent = "PodAbsent"
)

// Conditions that Paddock adds. Each is absent until it is first True.
const (
	// SandboxConditionStalled is True when waiting is unlikely to make the Sandbox Ready. Its reason
	// is the cause, such as ErrImagePull or Unschedulable.
	SandboxConditionStalled ConditionType = "Stalled"
	// SandboxReasonForbidden means that quota or admission refused a child.
	SandboxReasonForbidden = "Forbidden"
	// SandboxReasonNameTaken means that something else has the name that a child needs.
	SandboxReasonNameTaken = "NameTaken"
	// SandboxReasonNotStalled means that the cause has gone.
	SandboxReasonNotStalled = "NotStalled"

	// SandboxConditionPauseFailed is True when the latest pause was given up.
	SandboxConditionPauseFailed ConditionType = "PauseFailed"
	// SandboxReasonPauseStarted means that another pause has begun since.
	SandboxReasonPauseStarted = "PauseStarted"

	// SandboxConditionStateLost is True once the Sandbox has lost its memory unexpectedly.
	SandboxConditionStateLost ConditionType = "StateLost"
	// SandboxReasonPodLost means that the Pod was deleted or replaced.
	SandboxReasonPodLost = "PodLost"
	// SandboxReasonSandboxLost means that the Pod's kernel ended, and its files and processes with it.
	SandboxReasonSandboxLost = "SandboxLost"
	// SandboxReasonRecovered means that the Sandbox went back to a checkpoint, as status.recovery says.
	SandboxReasonRecovered = "Recovered"
	// SandboxReasonProcessesRestarted means that the node started a container's processes afresh.
	SandboxReasonProcessesRestarted = "ProcessesRestarted"
)

// Condition returns the condition of that type, or nil if it is absent or describes an earlier spec.
func (s *Sandbox) Condition(t ConditionType) *metav1.Condition {
	c := meta.FindStatusCondition(s.Status.Conditions, t.String())
	if c == nil || c.ObservedGeneration != s.Generation {
		return nil
	}
	return c
}

// Is reports whether the condition of that type is True for the present spec.
func (s *Sandbox) Is(t ConditionType) bool {
	c := s.Condition(t)
	return c != nil && c.Status == metav1.ConditionTrue
}

// TrueCondition returns the condition of that type if it is True, whichever spec it describes, or nil.
// It is for conditions that record an event, which an edit of the spec does not undo.
func (s *Sandbox) TrueCondition(t ConditionType) *metav1.Condition {
	c := meta.FindStatusCondition(s.Status.Conditions, t.String())
	if c == nil || c.Status != metav1.ConditionTrue {
		return nil
	}
	return c
}

// Obstacle returns the condition that says why waiting will not make the Sandbox Ready, or nil.
func (s *Sandbox) Obstacle() *metav1.Condition {
	if s.Is(SandboxConditionStalled) {
		return s.Condition(SandboxConditionStalled)
	}
	if ready := s.Condition(SandboxConditionReady); ready != nil {
		switch ready.Reason {
		case SandboxReasonSuspended, SandboxReasonExpired, SandboxReasonPodSucceeded, SandboxReasonPodFailed:
			return ready
		}
	}
	return nil
}

// MissingPolicy says which NetworkPolicy the Sandbox has lost, and so has no traffic for. It is "" if none.
func (s *Sandbox) MissingPolicy() string {
	if c := s.TrueCondition(SandboxConditionNetworkPolicyMissing); c != nil {
		return c.Message
	}
	return ""
}

// Loss is state that a Sandbox lost unexpectedly.
//
// +kubebuilder:object:generate=false
type Loss struct {
	// At is when it was noticed.
	At time.Time
	// Files is true if files were lost as well as processes.
	Files bool
	// Recovery is nil unless it went back to a checkpoint, and so lost only what came after that.
	Recovery *Recovery
	// Message is a sentence that says what was lost, and why.
	Message string
}

// Loss returns the Sandbox's latest loss, or nil if it has had none. The Sandbox can be in any phase since.
func (s *Sandbox) Loss() *Loss {
	c := s.TrueCondition(SandboxConditionStateLost)
	if c == nil {
		return nil
	}
	return &Loss{At: c.LastTransitionTime.UTC(), Files: c.Reason != SandboxReasonProcessesRestarted, Recovery: s.Status.Recovery, Message: c.Message}
}

// Summary is the loss in a few words.
func (l *Loss) Summary() string {
	switch {
	case l.Recovery != nil && l.Recovery.FilesOnly:
		return "lost processes, and files went back to " + l.Recovery.Time.UTC().Format(time.RFC3339)
	case l.Recovery != nil:
		return "went back to " + l.Recovery.Time.UTC().Format(time.RFC3339)
	case l.Files:
		return "lost files and processes"
	}
	return "lost processes"
}

// String describes the loss in full, to follow the Sandbox's name. It is empty for nil.
func (l *Loss) String() string {
	if l == nil {
		return ""
	}
	if l.Recovery != nil {
		return fmt.Sprintf("%s after a loss at %s. %s", l.Summary(), l.At.Format(time.RFC3339), l.Message)
	}
	return fmt.Sprintf("%s at %s. %s", l.Summary(), l.At.Format(time.RFC3339), l.Message)
}
