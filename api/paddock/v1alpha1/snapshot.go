package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// SnapshotPurpose says why a snapshot was taken, which decides how long it is kept.
//
// +kubebuilder:validation:Enum=Named;Pause;Fork;Rollback;Recovery
type SnapshotPurpose string

const (
	// PurposeNamed snapshots are kept until they are deleted. The source keeps running.
	PurposeNamed SnapshotPurpose = "Named"
	// PurposePause snapshots leave the source frozen, and go when nothing has them pending.
	PurposePause SnapshotPurpose = "Pause"
	// PurposeFork snapshots go when nothing has them pending. The source keeps running.
	PurposeFork SnapshotPurpose = "Fork"
	// PurposeRollback snapshots are what a Sandbox rolls back to. They go when nothing needs them, once
	// they are ten minutes old. The source keeps running.
	PurposeRollback SnapshotPurpose = "Rollback"
	// PurposeRecovery snapshots are the last checkpoint of a Pod that was deleted, and go when nothing has them pending.
	PurposeRecovery SnapshotPurpose = "Recovery"
)

const (
	// SnapshotConditionReady is absent until the capture ends. It is then True, or False for good.
	SnapshotConditionReady = "Ready"

	// SnapshotReasonCaptured means that the snapshot is complete and on disk.
	SnapshotReasonCaptured = "Captured"
	// SnapshotReasonSourceUnavailable means that there was nothing running to capture.
	SnapshotReasonSourceUnavailable = "SourceUnavailable"
	// SnapshotReasonCaptureFailed means that the node could not save the source, which runs on.
	SnapshotReasonCaptureFailed = "CaptureFailed"
	// SnapshotReasonLimitExceeded means that a fork asked for more children than its node allows.
	SnapshotReasonLimitExceeded = "LimitExceeded"

	// SnapshotConditionUploadFailing is True from a failed upload to the bucket until one succeeds.
	SnapshotConditionUploadFailing = "UploadFailing"
	// SnapshotReasonRetrying goes with it.
	SnapshotReasonRetrying = "Retrying"

	// SnapshotCopyOfField selects the copies of one snapshot, by its UID.
	SnapshotCopyOfField = "spec.source.snapshotUID"
	// SnapshotNodeField selects the snapshots that one node took.
	SnapshotNodeField = "spec.source.nodeName"
)

// SandboxSnapshot is the memory, root filesystems and emptyDirs of a Sandbox at one moment.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=snap
// +kubebuilder:selectablefield:JSONPath=".spec.source.nodeName"
// +kubebuilder:selectablefield:JSONPath=".spec.source.snapshotUID"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Sandbox",type=string,JSONPath=".spec.sandboxName"
// +kubebuilder:printcolumn:name="Purpose",type=string,JSONPath=".spec.purpose"
// +kubebuilder:printcolumn:name="Bytes",type=integer,JSONPath=".status.sizeBytes"
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=".spec.source.nodeName",priority=1
// +kubebuilder:printcolumn:name="Copies",type=string,JSONPath=".status.copies",priority=1
// +kubebuilder:printcolumn:name="Uploaded",type=date,JSONPath=".status.uploadedAt",priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type SandboxSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to capture.
	Spec SandboxSnapshotSpec `json:"spec"`

	// status reports the capture.
	// +optional
	Status SandboxSnapshotStatus `json:"status,omitzero"`
}

// Outcome returns the Ready condition, which is nil until the capture has ended.
func (s *SandboxSnapshot) Outcome() *metav1.Condition {
	return meta.FindStatusCondition(s.Status.Conditions, SnapshotConditionReady)
}

// Captured reports whether the snapshot is complete and on disk.
func (s *SandboxSnapshot) Captured() bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, SnapshotConditionReady)
}

// Failed reports whether the capture has failed, which is final.
func (s *SandboxSnapshot) Failed() bool {
	return meta.IsStatusConditionFalse(s.Status.Conditions, SnapshotConditionReady)
}

// SnapshotPhase sums up a snapshot's status in one word, which every interface shows.
type SnapshotPhase string

// The phases of a snapshot.
const (
	SnapshotCapturing SnapshotPhase = "Capturing"
	SnapshotReady     SnapshotPhase = "Ready"
	SnapshotFailed    SnapshotPhase = "Failed"
	SnapshotDeleting  SnapshotPhase = "Deleting"
)

// Phase returns the snapshot's phase and, if its capture has failed, the cause.
func (s *SandboxSnapshot) Phase() (phase SnapshotPhase, cause string) {
	switch {
	case s.DeletionTimestamp != nil:
		return SnapshotDeleting, ""
	case s.Outcome() == nil:
		return SnapshotCapturing, ""
	case s.Captured():
		return SnapshotReady, ""
	}
	return SnapshotFailed, s.Outcome().Message
}

// SandboxSnapshotSpec says what to capture. It cannot change, except that Paddock fills in source once.
//
// +kubebuilder:validation:XValidation:rule="self.sandboxName == oldSelf.sandboxName && self.purpose == oldSelf.purpose && (has(self.filesOnly) && self.filesOnly) == (has(oldSelf.filesOnly) && oldSelf.filesOnly) && has(self.checkpoint) == has(oldSelf.checkpoint)",message="spec is immutable"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.source) || has(self.source) && self.source == oldSelf.source",message="source is immutable once set"
// +kubebuilder:validation:XValidation:rule="has(self.fork) == (self.purpose == 'Fork')",message="fork must be set if, and only if, purpose is Fork"
type SandboxSnapshotSpec struct {
	// sandboxName names the Sandbox to capture, in this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SandboxName string `json:"sandboxName"`

	// purpose decides how long the snapshot is kept.
	// +kubebuilder:default=Named
	// +optional
	Purpose SnapshotPurpose `json:"purpose,omitempty"`

	// fork says what children to make of a Fork snapshot.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="fork is immutable"
	// +optional
	Fork *ForkSpec `json:"fork,omitempty"`

	// checkpoint takes one of the Sandbox's checkpoints in place of its present state.
	// +optional
	Checkpoint *CheckpointSelector `json:"checkpoint,omitempty"`

	// filesOnly leaves out the memory. Whatever starts from the snapshot gets a new kernel and new processes.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`

	// source pins the capture to what bore that name at the time. Paddock fills it in.
	// +optional
	Source *SnapshotSource `json:"source,omitempty"`
}

// SnapshotSource identifies what a node captures: a running Pod, another snapshot or a checkpoint.
type SnapshotSource struct {
	// sandboxUID is the UID of the Sandbox.
	SandboxUID types.UID `json:"sandboxUID"`

	// nodeName is the node that captures the snapshot.
	NodeName string `json:"nodeName"`

	// podUID is the UID of the Sandbox's Pod, if it was running.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`

	// snapshotUID is the UID of the snapshot that the Sandbox had pending, if it was paused.
	// +optional
	SnapshotUID types.UID `json:"snapshotUID,omitempty"`

	// checkpointID is that of the checkpoint that spec.checkpoint chose.
	// +optional
	CheckpointID string `json:"checkpointID,omitempty"`

	// lostPodUID is the Pod whose last checkpoint a Recovery snapshot is.
	// +optional
	LostPodUID types.UID `json:"lostPodUID,omitempty"`

	// confinement is the Sandbox's. Whatever starts from the snapshot is limited in the same directions.
	// +optional
	Confinement *agentsv1.Confinement `json:"confinement,omitempty"`

	// origin is what a Sandbox needs to start from the snapshot. Pause and Recovery snapshots have none.
	// +optional
	Origin *SnapshotOrigin `json:"origin,omitempty"`
}

// SnapshotOrigin is what a new Sandbox inherits from the one that was captured.
type SnapshotOrigin struct {
	// labels are the source's, without those that tied it to a pool or a claim.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// templateName names the SandboxTemplate that the source was made from, if any.
	// +optional
	TemplateName string `json:"templateName,omitempty"`

	// blueprint is the source's.
	Blueprint agentsv1.SandboxBlueprint `json:"blueprint"`
}

// SandboxSnapshotStatus reports a capture.
type SandboxSnapshotStatus struct {
	// conditions holds Ready once the capture has ended.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// capturedAt is when the node saved the source.
	// +optional
	CapturedAt *metav1.Time `json:"capturedAt,omitempty"`

	// sizeBytes is what the snapshot takes on disk, with all of its layers.
	// +optional
	SizeBytes int64 `json:"sizeBytes,omitempty"`

	// layers lists the files that hold its pages. Other snapshots of the namespace may have them too, and
	// each is stored once.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Layers []SnapshotLayer `json:"layers,omitempty"`

	// filesOnly is true if the snapshot has no memory.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`

	// runtime identifies the build of gVisor and the agent that can restore the snapshot.
	// +optional
	Runtime string `json:"runtime,omitempty"`

	// containers lists the containers that the snapshot holds.
	// +listType=atomic
	// +optional
	Containers []SnapshotContainer `json:"containers,omitempty"`

	// copies names the nodes that have the snapshot on disk, the one that took it among them.
	// +listType=set
	// +optional
	Copies []string `json:"copies,omitempty"`

	// uploadedAt is when the bucket had all of the snapshot, which from then on depends on no node.
	// +optional
	UploadedAt *metav1.Time `json:"uploadedAt,omitempty"`

	// fork is set once a Fork snapshot's children are all Ready, or have all been deleted again.
	// +optional
	Fork *ForkStatus `json:"fork,omitempty"`
}

// SnapshotLayer is one layer of a snapshot.
type SnapshotLayer struct {
	// name identifies the layer, and ends in its checksum.
	Name string `json:"name"`

	// sizeBytes is the size of its file.
	SizeBytes int64 `json:"sizeBytes"`
}

// SnapshotContainer is one container in a snapshot.
type SnapshotContainer struct {
	// name is the container's name in its Pod.
	Name string `json:"name"`

	// image is the image as the Pod named it.
	Image string `json:"image"`

	// imageID is the digest that the name stood for, which a restore uses whatever the name now means.
	ImageID string `json:"imageID"`

	// reference is what a node that lacks the image pulls: its repository and digest.
	// +optional
	Reference string `json:"reference,omitempty"`
}

// SandboxSnapshotList is a list of SandboxSnapshots.
//
// +kubebuilder:object:root=true
type SandboxSnapshotList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SandboxSnapshot `json:"items"`
}

// CopyLabel is the label that tells a node to keep a copy of a SandboxSnapshot, and so allows it to
// fetch one. Only Paddock's server sets it. The node that took the snapshot needs none.
func CopyLabel(node string) string { return node + ".node.paddock.dev/copy" }

// AssignTo tells a node to keep a copy of the snapshot.
func (s *SandboxSnapshot) AssignTo(node string) {
	metav1.SetMetaDataLabel(&s.ObjectMeta, CopyLabel(node), "true")
}

// AssignedTo reports whether a node is meant to have the snapshot, as its taker or for a copy.
func (s *SandboxSnapshot) AssignedTo(node string) bool {
	return s.Spec.Source != nil && (s.Spec.Source.NodeName == node || s.Labels[CopyLabel(node)] == "true")
}

// HeldBy reports whether a node has the snapshot on its disk.
func (s *SandboxSnapshot) HeldBy(node string) bool {
	return slices.Contains(s.Status.Copies, node)
}
