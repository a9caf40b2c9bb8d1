package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SandboxPauseOptions is the request and the reply of POST sandboxes/NAME/pause.
//
// +kubebuilder:object:root=true
type SandboxPauseOptions struct {
	metav1.TypeMeta `json:",inline"`

	// filesOnly saves no memory, so that the processes start afresh at the resume.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`
}

// SandboxResumeOptions is the request and the reply of POST sandboxes/NAME/resume.
//
// +kubebuilder:object:root=true
type SandboxResumeOptions struct {
	metav1.TypeMeta `json:",inline"`

	// filesOnly gives up the saved memory, and starts the processes afresh on the saved files.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`
}

// SandboxForkOptions is the request of POST sandboxes/NAME/fork.
//
// +kubebuilder:object:root=true
type SandboxForkOptions struct {
	metav1.TypeMeta `json:",inline"`

	// count is the number of children, up to the node's limit. Zero means one.
	// +optional
	Count int32 `json:"count,omitempty"`

	// ttlSeconds is how long each child may run, whatever is left to the source. Zero means the node's default.
	// +optional
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`

	// pauseAtExpiry pauses each child at the end of its lease, instead of deleting it.
	// +optional
	PauseAtExpiry bool `json:"pauseAtExpiry,omitempty"`

	// at is a checkpoint's ID, or a time such as 5m, to copy in place of the present state.
	// +optional
	At string `json:"at,omitempty"`
}

// SandboxForkResult is the reply of POST sandboxes/NAME/fork.
//
// +kubebuilder:object:root=true
type SandboxForkResult struct {
	metav1.TypeMeta `json:",inline"`

	// children lists the new Sandboxes.
	Children []ForkedSandbox `json:"children"`
}

// ForkedSandbox is one child of a fork.
type ForkedSandbox struct {
	// sandboxID is the child's name, in its source's namespace.
	SandboxID string `json:"sandboxID"`

	// nodeName is the child's node, which is also its source's.
	NodeName string `json:"nodeName"`

	// address is the IP address of the child's Pod.
	// +optional
	Address string `json:"address,omitempty"`
}

// AsForked describes the Sandbox as a child in a fork's reply.
func (s *Sandbox) AsForked() ForkedSandbox {
	child := ForkedSandbox{SandboxID: s.Name, NodeName: s.Status.NodeName}
	if len(s.Status.PodIPs) > 0 {
		child.Address = s.Status.PodIPs[0]
	}
	return child
}

// SandboxSnapshotOptions is the request of POST sandboxes/NAME/snapshot.
//
// +kubebuilder:object:root=true
type SandboxSnapshotOptions struct {
	metav1.TypeMeta `json:",inline"`

	// name is the name to give the SandboxSnapshot. Without it, one is generated.
	// +optional
	Name string `json:"name,omitempty"`

	// at is a checkpoint's ID, or a time such as 5m, to keep in place of the present state.
	// +optional
	At string `json:"at,omitempty"`

	// filesOnly leaves out the memory.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`
}

// SandboxSnapshotResult is the reply of POST sandboxes/NAME/snapshot.
//
// +kubebuilder:object:root=true
type SandboxSnapshotResult struct {
	metav1.TypeMeta `json:",inline"`

	// snapshotID is the name of the SandboxSnapshot.
	SnapshotID string `json:"snapshotID"`

	// name repeats the request's.
	// +optional
	Name string `json:"name,omitempty"`

	// nodeName is the node that holds the snapshot.
	NodeName string `json:"nodeName"`

	// creationTimestamp is the moment that the snapshot preserves.
	// +optional
	CreationTimestamp metav1.Time `json:"creationTimestamp,omitempty"`
}
