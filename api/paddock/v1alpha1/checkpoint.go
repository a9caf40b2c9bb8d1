package v1alpha1

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

const (
	// CheckpointIntervalAnnotation (on a Pod) is the most that its sandbox may lose, as a Go duration, or
	// "off". Without it the node's default applies.
	CheckpointIntervalAnnotation = "paddock.dev/checkpoint-interval"

	// DefaultCheckpointInterval applies on a node that is given no other.
	DefaultCheckpointInterval = time.Minute
	// MinCheckpointInterval is the shortest that may be asked for.
	MinCheckpointInterval = time.Second

	// CheckpointRetention is how long a checkpoint is kept at most, once a later one has been taken.
	CheckpointRetention = 24 * time.Hour

	// CheckpointPrefix begins the ID of every checkpoint.
	CheckpointPrefix = "ck-"

	// RollbackAnnotation (on a Sandbox) names the SandboxSnapshot that its next Pod starts from in place
	// of the pending one. It is removed with the pending snapshot, or earlier if the rollback fails.
	RollbackAnnotation = "paddock.dev/rollback-to"

	// RollbackFromAnnotation (on a Pod) names the pending snapshot that it has started in place of.
	RollbackFromAnnotation = "paddock.dev/rollback-from"

	// FilesOnlyAnnotation (on a Sandbox) names the snapshot of a pause that is to hold no memory.
	FilesOnlyAnnotation = "paddock.dev/files-only"

	// SandboxConditionRollbackFailed is True when the latest rollback was given up. It is absent until one is.
	SandboxConditionRollbackFailed agentsv1.ConditionType = "RollbackFailed"
	// SandboxReasonRollbackStarted means that another rollback has begun since.
	SandboxReasonRollbackStarted = "RollbackStarted"

	// SnapshotReasonCheckpointNotFound means that the Sandbox has no such checkpoint.
	SnapshotReasonCheckpointNotFound = "CheckpointNotFound"
)

// ParseCheckpointInterval returns zero for "off".
func ParseCheckpointInterval(text string) (time.Duration, error) {
	if text == "off" {
		return 0, nil
	}
	interval, err := time.ParseDuration(text)
	if err != nil || interval < MinCheckpointInterval {
		return 0, fmt.Errorf(`a checkpoint interval is "off" or a duration of at least %s, such as 30s, and not %q`, MinCheckpointInterval, text)
	}
	return interval, nil
}

// CheckpointIDLength is how many letters and digits follow CheckpointPrefix.
const CheckpointIDLength = 8

// IsCheckpointID reports whether text has the form of one.
func IsCheckpointID(text string) bool {
	random, ok := strings.CutPrefix(text, CheckpointPrefix)
	return ok && len(random) == CheckpointIDLength && strings.Trim(random, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// CheckpointSelector chooses one of a Sandbox's checkpoints.
//
// +kubebuilder:validation:XValidation:rule="has(self.id) != has(self.time)",message="set one of id and time"
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="checkpoint is immutable"
type CheckpointSelector struct {
	// id is the checkpoint's.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	ID string `json:"id,omitempty"`

	// time chooses the last checkpoint that is not later. It has six digits after the seconds.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[:0-9]{8}\.[0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	Time *metav1.MicroTime `json:"time,omitempty"`
}

// RollingBackTo returns the value of RollbackAnnotation, or "" if the Sandbox is not rolling back.
func RollingBackTo(sb *agentsv1.Sandbox) string {
	if PendingSnapshot(sb) == "" {
		return ""
	}
	return sb.Annotations[RollbackAnnotation]
}

// RecoverySnapshot returns the name that the last checkpoint of the Sandbox's Pod gets if that is deleted.
func RecoverySnapshot(sb *agentsv1.Sandbox) string { return "recovery-" + string(sb.Status.PodUID) }

// AwaitedSnapshots names those that a Sandbox's next Pod may start from. That of its Pod template counts
// even while it runs, since it may lose its Pod.
func AwaitedSnapshots(sb *agentsv1.Sandbox) []string {
	names := []string{PendingSnapshot(sb), RollingBackTo(sb), sb.Spec.PodTemplate.ObjectMeta.Annotations[SnapshotAnnotation]}
	if sb.Status.PodUID != "" {
		names = append(names, RecoverySnapshot(sb))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
