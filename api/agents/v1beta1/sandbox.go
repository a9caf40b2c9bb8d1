package v1beta1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Sandbox is one stateful Pod with a lasting name, and optionally a Service and volumes.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Namespaced,shortName=sandbox
// +kubebuilder:storageversion
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=".status.nodeName",priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=".status.expiry.time",priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.service) || !self.spec.service || size(self.metadata.name) <= 63",message="the name must be at most 63 characters when spec.service is true"
type Sandbox struct {
	metav1.TypeMeta `json:",inline"`

	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	// spec says what to run, and whether to run it now.
	// +kubebuilder:validation:XValidation:rule="has(self.volumeClaimTemplates) ? has(oldSelf.volumeClaimTemplates) && self.volumeClaimTemplates == oldSelf.volumeClaimTemplates : !has(oldSelf.volumeClaimTemplates) || size(oldSelf.volumeClaimTemplates) == 0",message="volumeClaimTemplates is immutable"
	// +required
	Spec SandboxSpec `json:"spec"`

	// status reports what is running.
	// +kubebuilder:default={phase: Starting}
	// +optional
	Status SandboxStatus `json:"status,omitempty,omitzero"`
}

// Hub marks this version as the one that any other converts through.
func (*Sandbox) Hub() {}

// PodName returns the name of the Sandbox's Pod.
func (s *Sandbox) PodName() string {
	return cmp.Or(s.Annotations[SandboxPodNameAnnotation], s.Name)
}

// Suspended reports whether the Sandbox has been told not to run, with or without its memory saved.
func (s *Sandbox) Suspended() bool {
	return s.Spec.OperatingMode == SandboxOperatingModeSuspended
}

// SandboxSpec says what to run, and whether to run it now.
type SandboxSpec struct {
	SandboxBlueprint `json:",inline"`

	// +optional
	Lifecycle `json:",inline"`

	// operatingMode says whether the Sandbox has a Pod.
	// +kubebuilder:default=Running
	// +kubebuilder:validation:Enum=Running;Suspended
	// +optional
	OperatingMode SandboxOperatingMode `json:"operatingMode,omitempty"`
}

// SandboxOperatingMode says whether a Sandbox has a Pod.
type SandboxOperatingMode string

const (
	// SandboxOperatingModeRunning keeps a Pod running.
	SandboxOperatingModeRunning SandboxOperatingMode = "Running"
	// SandboxOperatingModeSuspended deletes the Pod, and keeps the Service and volumes.
	SandboxOperatingModeSuspended SandboxOperatingMode = "Suspended"
)

// Lifecycle says when a Sandbox expires, and what is left of it then.
type Lifecycle struct {
	// shutdownTime is when the Pod and Service are deleted. Unset means never.
	// +kubebuilder:validation:Format="date-time"
	// +optional
	ShutdownTime *metav1.Time `json:"shutdownTime,omitempty"`

	// shutdownPolicy says whether the Sandbox itself goes with them.
	// +kubebuilder:default=Retain
	// +optional
	ShutdownPolicy *ShutdownPolicy `json:"shutdownPolicy,omitempty"`
}

// DeleteAt returns the Lifecycle of a Sandbox that is deleted at t, rounded up to the second that
// the API can hold.
func DeleteAt(t time.Time) Lifecycle {
	return Lifecycle{
		ShutdownTime:   &metav1.Time{Time: t.Add(time.Second - 1).Truncate(time.Second)},
		ShutdownPolicy: new(ShutdownPolicyDelete),
	}
}

// ShutdownPolicy says whether an expired Sandbox is deleted.
//
// +kubebuilder:validation:Enum=Delete;Retain
type ShutdownPolicy string

const (
	// ShutdownPolicyDelete deletes an expired Sandbox.
	ShutdownPolicyDelete ShutdownPolicy = "Delete"
	// ShutdownPolicyRetain keeps an expired Sandbox, which a later shutdownTime revives.
	ShutdownPolicyRetain ShutdownPolicy = "Retain"
)

// SandboxList is a list of Sandboxes.
//
// +kubebuilder:object:root=true
type SandboxList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Sandbox `json:"items"`
}
