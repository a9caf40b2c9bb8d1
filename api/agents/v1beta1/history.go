package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Point is an entry of a Sandbox's history.
type Point struct {
	// type says what name names.
	Type PointType `json:"type"`

	// name is a checkpoint's ID, or the name of a SandboxSnapshot or of a fork's Sandbox.
	Name string `json:"name"`

	// time is when the Sandbox was in that state, or for a fork when that was made.
	Time metav1.MicroTime `json:"time"`

	// reason says why a checkpoint was taken.
	// +optional
	Reason CheckpointReason `json:"reason,omitempty"`

	// nodeName is the node that has a checkpoint.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// filesOnly is true if it has no memory, so that processes start afresh.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`

	// sizeBytes is the size of a checkpoint or a snapshot, with all of its layers.
	// +optional
	SizeBytes int64 `json:"sizeBytes,omitempty"`

	// addedBytes is the part of that which the checkpoint or snapshot before it does not have.
	// +optional
	AddedBytes int64 `json:"addedBytes,omitempty"`
}

// PointType is the type of a Point.
type PointType string

// The types of Point.
const (
	PointCheckpoint PointType = "Checkpoint"
	PointSnapshot   PointType = "Snapshot"
	PointFork       PointType = "Fork"
)

// CheckpointReason says why a checkpoint was taken.
type CheckpointReason string

// The reasons for a checkpoint. Start is the snapshot that a Pod started from, and Rollback is the
// state that a rollback left.
const (
	CheckpointPeriodic  CheckpointReason = "Periodic"
	CheckpointRequested CheckpointReason = "Requested"
	CheckpointPause     CheckpointReason = "Pause"
	CheckpointSnapshot  CheckpointReason = "Snapshot"
	CheckpointFork      CheckpointReason = "Fork"
	CheckpointRollback  CheckpointReason = "Rollback"
	CheckpointStart     CheckpointReason = "Start"
)

// SandboxHistoryOptions is the request of POST sandboxes/NAME/history.
//
// +kubebuilder:object:root=true
type SandboxHistoryOptions struct {
	metav1.TypeMeta `json:",inline"`
}

// SandboxHistoryResult is the reply of POST sandboxes/NAME/history.
//
// +kubebuilder:object:root=true
type SandboxHistoryResult struct {
	metav1.TypeMeta `json:",inline"`

	// points are in the order of their times.
	Points []Point `json:"points"`

	// unreachableNodes may have checkpoints that are not listed.
	// +optional
	UnreachableNodes []string `json:"unreachableNodes,omitempty"`
}

// SandboxCheckpointOptions is the request of POST sandboxes/NAME/checkpoint.
//
// +kubebuilder:object:root=true
type SandboxCheckpointOptions struct {
	metav1.TypeMeta `json:",inline"`
}

// SandboxCheckpointResult is the reply of POST sandboxes/NAME/checkpoint.
//
// +kubebuilder:object:root=true
type SandboxCheckpointResult struct {
	metav1.TypeMeta `json:",inline"`

	// checkpoint has the Sandbox's present state. It is an earlier one if nothing has changed since that.
	Checkpoint Point `json:"checkpoint"`
}

// SandboxRollbackOptions is the request and the reply of POST sandboxes/NAME/rollback.
//
// +kubebuilder:object:root=true
type SandboxRollbackOptions struct {
	metav1.TypeMeta `json:",inline"`

	// to is a checkpoint's ID, a time such as 5m, or the name of a snapshot or of a fork of the Sandbox.
	To string `json:"to"`

	// filesOnly starts the processes afresh.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`
}

// SandboxDiffOptions is the request of POST sandboxes/NAME/diff.
//
// +kubebuilder:object:root=true
type SandboxDiffOptions struct {
	metav1.TypeMeta `json:",inline"`

	// from is a point of the Sandbox, as in a rollback. Without it, that is its present state.
	// +optional
	From string `json:"from,omitempty"`

	// fromImage compares with the image, in place of from.
	// +optional
	FromImage bool `json:"fromImage,omitempty"`

	// toSandbox names the Sandbox that to is a point of. It defaults to the same one.
	// +optional
	ToSandbox string `json:"toSandbox,omitempty"`

	// to is like from.
	// +optional
	To string `json:"to,omitempty"`

	// path limits the result to a file, or to a directory and what is below it.
	// +optional
	Path string `json:"path,omitempty"`

	// patch asks for the changes to text files.
	// +optional
	Patch bool `json:"patch,omitempty"`
}

// SandboxDiffResult is the reply of POST sandboxes/NAME/diff.
//
// +kubebuilder:object:root=true
type SandboxDiffResult struct {
	metav1.TypeMeta `json:",inline"`

	// changes are in the order of their paths.
	Changes []FileChange `json:"changes"`

	// truncated is true if there are more changes than a reply holds.
	// +optional
	Truncated bool `json:"truncated,omitempty"`
}

// FileChange is a path whose type, contents, permissions or owner differ between two points.
type FileChange struct {
	// container is set unless it is the Pod's first.
	// +optional
	Container string `json:"container,omitempty"`

	// path is as the container sees it.
	Path string `json:"path"`

	// change is Added, Changed or Removed.
	Change ChangeType `json:"change"`

	// directory is true of a directory.
	// +optional
	Directory bool `json:"directory,omitempty"`

	// sizeBytes is the size of a regular file, in the later point that has it.
	// +optional
	SizeBytes int64 `json:"sizeBytes,omitempty"`

	// detail says what has changed besides a file's contents, or why a patch that was asked for is missing.
	// +optional
	Detail string `json:"detail,omitempty"`

	// patch is a unified diff.
	// +optional
	Patch string `json:"patch,omitempty"`
}

// FullPath is the path after any container, and with a slash at the end of a directory's.
func (c FileChange) FullPath() string {
	name := c.Path
	if c.Directory && name != "/" {
		name += "/"
	}
	if c.Container != "" {
		name = c.Container + ":" + name
	}
	return name
}

// ChangeType is the type of a FileChange.
type ChangeType string

// The types of FileChange.
const (
	FileAdded   ChangeType = "Added"
	FileChanged ChangeType = "Changed"
	FileRemoved ChangeType = "Removed"
)
