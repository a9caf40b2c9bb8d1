package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// AssignedSandboxNameAnnotation repeats a claim's status.sandbox.name shortly after it is set.
const AssignedSandboxNameAnnotation = "agents.x-k8s.io/sandbox-name"

// Reasons that a claim gives for Ready False, beside ReasonTemplateNotFound and its Sandbox's own.
const (
	// ClaimExpiredReason means that the claim's lifecycle has run out.
	ClaimExpiredReason = "ClaimExpired"
	// ReasonWarmPoolNotFound lasts until the claim's pool exists.
	ReasonWarmPoolNotFound = "WarmPoolNotFound"
	// ReasonInvalidMetadata means that additionalPodMetadata has a key or value that claims may not set.
	ReasonInvalidMetadata = "InvalidMetadata"
	// ReasonEnvVarsInjectionRejected means that the template does not allow the claim's env.
	ReasonEnvVarsInjectionRejected = "EnvVarsInjectionRejected"
	// ReasonVolumeClaimTemplatesError means that the template does not allow the claim's volumes.
	ReasonVolumeClaimTemplatesError = "VolumeClaimTemplatesError"
	// ReasonSandboxNotReady means that the claim's Sandbox has not reported yet.
	ReasonSandboxNotReady = "SandboxNotReady"
	// ReasonSandboxMissing means that the claim has no Sandbox yet, or that it is being deleted.
	ReasonSandboxMissing = "SandboxMissing"
	// ReasonSandboxCreatePending means that an earlier claim's Sandbox still has the name.
	ReasonSandboxCreatePending = "SandboxCreatePending"
)

// ShutdownPolicy says what becomes of a claim once it has expired. Its Sandbox is always deleted.
//
// +kubebuilder:validation:Enum=Retain;Delete;DeleteForeground
type ShutdownPolicy string

const (
	// ShutdownPolicyRetain keeps the claim, with reason ClaimExpired.
	ShutdownPolicyRetain ShutdownPolicy = "Retain"
	// ShutdownPolicyDelete deletes the claim.
	ShutdownPolicyDelete ShutdownPolicy = "Delete"
	// ShutdownPolicyDeleteForeground deletes the claim, which stays until its Sandbox and Pod are gone.
	ShutdownPolicyDeleteForeground ShutdownPolicy = "DeleteForeground"
)

// SandboxClaim asks a pool for one Sandbox, and owns it from then on.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=sandboxclaim
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Sandbox",type=string,JSONPath=".status.sandbox.name"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type SandboxClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the request.
	Spec SandboxClaimSpec `json:"spec"`

	// status names the Sandbox and mirrors its conditions.
	// +optional
	Status SandboxClaimStatus `json:"status,omitzero"`
}

// SandboxClaimSpec is a request for a Sandbox.
type SandboxClaimSpec struct {
	// warmPoolRef names the pool to take from. Its template also serves cold starts.
	WarmPoolRef SandboxWarmPoolRef `json:"warmPoolRef"`

	// lifecycle says when the claim expires. Without it, it never does.
	// +optional
	Lifecycle *Lifecycle `json:"lifecycle,omitempty"`

	// additionalPodMetadata is added to the template's labels and annotations.
	// +kubebuilder:validation:XValidation:rule="!has(self.labels) || self.labels.all(k, k.contains('/'))",message="label keys need a domain, such as sandbox.users.io/"
	// +kubebuilder:validation:XValidation:rule="!has(self.annotations) || self.annotations.all(k, k == 'cluster-autoscaler.kubernetes.io/safe-to-evict' || !k.matches('(^|[.])(kubernetes[.]io|k8s[.]io|agents[.]x-k8s[.]io|paddock[.]dev)/'))",message="annotations under kubernetes.io, k8s.io, agents.x-k8s.io and paddock.dev are reserved"
	// +optional
	AdditionalPodMetadata agentsv1.PodMetadata `json:"additionalPodMetadata,omitzero"`

	// env is added to the containers as the template's envVarsInjectionPolicy allows.
	// A claim that has any starts cold.
	// +listType=atomic
	// +optional
	Env []EnvVar `json:"env,omitempty"`

	// volumeClaimTemplates is added to the template's as its volumeClaimTemplatesPolicy allows.
	// A claim that has any starts cold.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.metadata) || !has(a.metadata.name) || self.exists_one(b, has(b.metadata) && has(b.metadata.name) && b.metadata.name == a.metadata.name))",message="volumeClaimTemplates must have unique names"
	// +listType=atomic
	// +optional
	VolumeClaimTemplates []agentsv1.PersistentVolumeClaimTemplate `json:"volumeClaimTemplates,omitempty"`
}

// SandboxWarmPoolRef names a SandboxWarmPool in the same namespace.
type SandboxWarmPoolRef struct {
	// name is the pool's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Lifecycle says when a claim expires: at the earlier of its two limits.
type Lifecycle struct {
	// shutdownTime is a fixed time of expiry.
	// +optional
	ShutdownTime *metav1.Time `json:"shutdownTime,omitempty"`

	// ttlSecondsAfterFinished is how long the claim outlasts its Sandbox's processes.
	// +kubebuilder:validation:Minimum=0
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`

	// shutdownPolicy says what becomes of the expired claim.
	// +kubebuilder:default=Retain
	// +optional
	ShutdownPolicy ShutdownPolicy `json:"shutdownPolicy,omitempty"`
}

// EnvVar is an environment variable for one container.
type EnvVar struct {
	// name is the variable's name: printable ASCII without "=".
	// +kubebuilder:validation:Pattern=`^[ -<>-~]+$`
	Name string `json:"name"`

	// value is the variable's value.
	Value string `json:"value"`

	// containerName names a container or an init container. Unset, it is the first container.
	// +optional
	ContainerName string `json:"containerName,omitempty"`
}

// SandboxClaimStatus reports a claim's Sandbox.
type SandboxClaimStatus struct {
	// conditions holds Ready and, once the Sandbox has had them, Finished and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// sandbox says where the Sandbox is.
	// +optional
	SandboxStatus SandboxStatus `json:"sandbox,omitzero"`
}

// SandboxStatus says where a claim's Sandbox is.
type SandboxStatus struct {
	// name is the Sandbox's name.
	// +optional
	Name string `json:"name,omitempty"`

	// podIPs are the addresses of its Pod.
	// +listType=atomic
	// +optional
	PodIPs []string `json:"podIPs,omitempty"`

	// serviceFQDN is the DNS name of its Service, if it has one.
	// +optional
	ServiceFQDN string `json:"serviceFQDN,omitempty"`
}

// SandboxClaimList is a list of SandboxClaims.
//
// +kubebuilder:object:root=true
type SandboxClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SandboxClaim `json:"items"`
}

// Outcome reports whether c is Ready and, if waiting will not make it so, the condition that says why.
func (c *SandboxClaim) Outcome() (ready bool, obstacle *metav1.Condition) {
	condition := meta.FindStatusCondition(c.Status.Conditions, agentsv1.SandboxConditionReady.String())
	switch {
	case condition == nil || condition.ObservedGeneration != c.Generation:
		return false, nil
	case condition.Status == metav1.ConditionTrue:
		return true, nil
	}
	switch condition.Reason {
	case ReasonSandboxMissing, ReasonSandboxNotReady, ReasonSandboxCreatePending, agentsv1.SandboxReasonPodTerminating:
		return false, nil
	case agentsv1.SandboxReasonDependenciesNotReady:
		if stalled := meta.FindStatusCondition(c.Status.Conditions, agentsv1.SandboxConditionStalled.String()); stalled != nil && stalled.Status == metav1.ConditionTrue {
			return false, stalled
		}
		return false, nil
	}
	return false, condition
}
