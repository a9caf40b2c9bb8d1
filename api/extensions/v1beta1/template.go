package v1beta1

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// NetworkPolicyManagement says whether a template keeps a NetworkPolicy for its Sandboxes.
//
// +kubebuilder:validation:Enum=Managed;Unmanaged
type NetworkPolicyManagement string

const (
	// NetworkPolicyManagementManaged keeps a NetworkPolicy named <template>-network-policy.
	NetworkPolicyManagementManaged NetworkPolicyManagement = "Managed"
	// NetworkPolicyManagementUnmanaged leaves network policy to someone else.
	NetworkPolicyManagementUnmanaged NetworkPolicyManagement = "Unmanaged"
)

// EnvVarsInjectionPolicy says what a claim may do to a template's environment variables.
//
// +kubebuilder:validation:Enum=Disallowed;Allowed;Overrides
type EnvVarsInjectionPolicy string

const (
	// EnvVarsInjectionPolicyDisallowed refuses every claim that has variables.
	EnvVarsInjectionPolicyDisallowed EnvVarsInjectionPolicy = "Disallowed"
	// EnvVarsInjectionPolicyAllowed lets a claim add variables with new names.
	EnvVarsInjectionPolicyAllowed EnvVarsInjectionPolicy = "Allowed"
	// EnvVarsInjectionPolicyOverrides also lets a claim replace the template's variables.
	EnvVarsInjectionPolicyOverrides EnvVarsInjectionPolicy = "Overrides"
)

// VolumeClaimTemplatesPolicy says what a claim may do to a template's volumes.
//
// +kubebuilder:validation:Enum=Disallowed;Allowed;Overrides
type VolumeClaimTemplatesPolicy string

const (
	// VolumeClaimTemplatesPolicyDisallowed refuses every claim that has volumes.
	VolumeClaimTemplatesPolicyDisallowed VolumeClaimTemplatesPolicy = "Disallowed"
	// VolumeClaimTemplatesPolicyAllowed lets a claim add volumes with new names.
	VolumeClaimTemplatesPolicyAllowed VolumeClaimTemplatesPolicy = "Allowed"
	// VolumeClaimTemplatesPolicyOverrides also lets a claim replace the template's volumes.
	VolumeClaimTemplatesPolicyOverrides VolumeClaimTemplatesPolicy = "Overrides"
)

// SandboxTemplate is a recipe for Sandboxes, with the network policy that they share.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sandboxtemplate
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 238",message="the name must have at most 238 characters, as its NetworkPolicy is named after it"
type SandboxTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the recipe.
	Spec SandboxTemplateSpec `json:"spec"`
}

// SandboxTemplateSpec is a Sandbox's blueprint, and the limits on what is made from it.
type SandboxTemplateSpec struct {
	agentsv1.SandboxBlueprint `json:",inline"`

	// networkPolicy is all the traffic that the Sandboxes may have. Without it they reach public
	// addresses only, and only the sandbox router reaches them.
	// +optional
	NetworkPolicy *NetworkPolicySpec `json:"networkPolicy,omitempty"`

	// networkPolicyManagement says whether the template keeps a NetworkPolicy at all.
	// +kubebuilder:default=Managed
	// +optional
	NetworkPolicyManagement NetworkPolicyManagement `json:"networkPolicyManagement,omitempty"`

	// envVarsInjectionPolicy limits the env of claims.
	// +kubebuilder:default=Disallowed
	// +optional
	EnvVarsInjectionPolicy EnvVarsInjectionPolicy `json:"envVarsInjectionPolicy,omitempty"`

	// volumeClaimTemplatesPolicy limits the volumeClaimTemplates of claims.
	// +kubebuilder:default=Disallowed
	// +optional
	VolumeClaimTemplatesPolicy VolumeClaimTemplatesPolicy `json:"volumeClaimTemplatesPolicy,omitempty"`
}

// NetworkPolicySpec holds the rules of a NetworkPolicy. An empty list allows nothing.
type NetworkPolicySpec struct {
	// ingress lists who may connect to the Sandboxes.
	// +listType=atomic
	// +optional
	Ingress []networkingv1.NetworkPolicyIngressRule `json:"ingress,omitempty"`

	// egress lists where the Sandboxes may connect to.
	// +listType=atomic
	// +optional
	Egress []networkingv1.NetworkPolicyEgressRule `json:"egress,omitempty"`
}

// SandboxTemplateList is a list of SandboxTemplates.
//
// +kubebuilder:object:root=true
type SandboxTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SandboxTemplate `json:"items"`
}
