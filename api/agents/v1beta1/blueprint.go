package v1beta1

import corev1 "k8s.io/api/core/v1"

// SandboxBlueprint is what a Sandbox is made of. Templates and snapshots hold one too.
type SandboxBlueprint struct {
	// podTemplate describes the Pod. Edits to its metadata apply at once, and to its spec with the next Pod.
	// +required
	PodTemplate PodTemplate `json:"podTemplate"`

	// volumeClaimTemplates each give the Pod a volume of that name, kept until the Sandbox is deleted.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.metadata) || !has(a.metadata.name) || self.exists_one(b, has(b.metadata) && has(b.metadata.name) && b.metadata.name == a.metadata.name))",message="volumeClaimTemplates must have unique names"
	// +optional
	VolumeClaimTemplates []PersistentVolumeClaimTemplate `json:"volumeClaimTemplates,omitempty"`

	// service asks for a headless Service if true, and removes it if false. Unset keeps what there is.
	// +optional
	Service *bool `json:"service,omitempty"`

	// failedPodPolicy says what becomes of a Pod that has failed.
	// +kubebuilder:default=Retain
	// +optional
	FailedPodPolicy FailedPodPolicy `json:"failedPodPolicy,omitempty"`
}

// FailedPodPolicy says what becomes of a Pod that has failed.
//
// +kubebuilder:validation:Enum=Retain;Recreate
type FailedPodPolicy string

const (
	// FailedPodPolicyRetain keeps the Pod, and the Sandbox is Finished.
	FailedPodPolicyRetain FailedPodPolicy = "Retain"
	// FailedPodPolicyRecreate replaces the Pod, with a backoff.
	FailedPodPolicyRecreate FailedPodPolicy = "Recreate"
)

// PodTemplate describes a Sandbox's Pod.
type PodTemplate struct {
	// spec becomes the Pod's spec.
	// +required
	Spec corev1.PodSpec `json:"spec"`

	// metadata holds labels and annotations for the Pod.
	// +optional
	ObjectMeta PodMetadata `json:"metadata"`
}

// PodMetadata is the part of a Pod's metadata that a template may set.
type PodMetadata struct {
	// labels are copied to the Pod.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are copied to the Pod.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// PersistentVolumeClaimTemplate describes one of a Sandbox's PersistentVolumeClaims.
//
// +kubebuilder:validation:XValidation:rule="has(self.metadata) && has(self.metadata.name) && self.metadata.name != \"\"",message="metadata.name is required"
type PersistentVolumeClaimTemplate struct {
	// metadata names the volume, and holds labels and annotations for the claim.
	// +optional
	EmbeddedObjectMetadata `json:"metadata"`

	// spec becomes the claim's spec.
	// +required
	Spec corev1.PersistentVolumeClaimSpec `json:"spec"`
}

// EmbeddedObjectMetadata is the part of a claim's metadata that a template may set.
type EmbeddedObjectMetadata struct {
	// name is the volume's name in the Pod. The claim is named NAME-SANDBOX.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Name string `json:"name,omitempty"`

	// labels are copied to the claim.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are copied to the claim.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}
