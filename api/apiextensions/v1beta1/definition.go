package v1beta1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CompositeResourceDefinition defines a kind of composite, and perhaps a claim for it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=xrd;xrds
// +kubebuilder:metadata:labels="app.kubernetes.io/part-of=paddock"
// +kubebuilder:printcolumn:name="ESTABLISHED",type=string,JSONPath=".status.conditions[?(@.type=='Established')].status"
// +kubebuilder:printcolumn:name="OFFERED",type=string,JSONPath=".status.conditions[?(@.type=='Offered')].status"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type CompositeResourceDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CompositeResourceDefinitionSpec   `json:"spec"`
	Status CompositeResourceDefinitionStatus `json:"status,omitempty,omitzero"`
}

// CompositeResourceDefinitionList is a list of CompositeResourceDefinitions.
//
// +kubebuilder:object:root=true
type CompositeResourceDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompositeResourceDefinition `json:"items"`
}

// Scope says where composites live.
//
// +kubebuilder:validation:Enum=LegacyCluster;Namespaced;Cluster
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
type Scope string

// Scopes. Only LegacyCluster has claims and connection Secrets of its own.
const (
	ScopeLegacyCluster Scope = "LegacyCluster"
	ScopeNamespaced    Scope = "Namespaced"
	ScopeCluster       Scope = "Cluster"
)

// Values of a claim's compositeDeletePolicy, and of compositionUpdatePolicy.
const (
	DeleteBackground = "Background"
	DeleteForeground = "Foreground"
	UpdateAutomatic  = "Automatic"
	UpdateManual     = "Manual"
)

// CompositeResourceDefinitionSpec describes the kinds to serve.
type CompositeResourceDefinitionSpec struct {
	Definition `json:",inline"`

	// +kubebuilder:default=LegacyCluster
	Scope Scope `json:"scope,omitempty"`
}

// Definition is all of a spec but its scope, whose default depends on the API version.
type Definition struct {
	// Group is the API group of the composite and the claim. The object's name is "<plural>.<group>".
	Group string `json:"group"`
	// Names are those of the composite's kind.
	Names extv1.CustomResourceDefinitionNames `json:"names"`
	// ClaimNames offers a namespaced claim. It can be added later, but not changed.
	ClaimNames *extv1.CustomResourceDefinitionNames `json:"claimNames,omitempty"`
	// ConnectionSecretKeys are the connection details to publish. Empty means all.
	ConnectionSecretKeys []string `json:"connectionSecretKeys,omitempty"`
	// DefaultCompositionRef serves composites that neither name nor select a Composition.
	DefaultCompositionRef *Reference `json:"defaultCompositionRef,omitempty"`
	// EnforcedCompositionRef serves every composite, whatever it asks for.
	EnforcedCompositionRef *Reference `json:"enforcedCompositionRef,omitempty"`
	// DefaultCompositeDeletePolicy is the compositeDeletePolicy of a claim that sets none.
	// +kubebuilder:validation:Enum=Background;Foreground
	DefaultCompositeDeletePolicy string `json:"defaultCompositeDeletePolicy,omitempty"`
	// DefaultCompositionUpdatePolicy is the compositionUpdatePolicy of a composite that sets none.
	// +kubebuilder:validation:Enum=Automatic;Manual
	DefaultCompositionUpdatePolicy string `json:"defaultCompositionUpdatePolicy,omitempty"`
	// Versions are not converted, so they should share a schema.
	Versions []CompositeResourceDefinitionVersion `json:"versions"`
	// Metadata is added to the generated CRDs, over the definition's own.
	Metadata *DefinitionMetadata `json:"metadata,omitempty"`
}

// DefinitionMetadata is metadata for a definition's CRDs.
type DefinitionMetadata struct {
	// Labels go on each CRD.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations go on each CRD.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Reference names a cluster-scoped object.
type Reference struct {
	// Name is the object's name.
	Name string `json:"name"`
}

// CompositeResourceDefinitionVersion is one API version of a composite.
type CompositeResourceDefinitionVersion struct {
	// Name is the version, such as v1alpha1.
	Name string `json:"name"`
	// Referenceable marks the one version that is stored, and that Compositions are written for.
	Referenceable bool `json:"referenceable"`
	// Served makes the API server offer this version.
	Served bool `json:"served"`
	// Deprecated makes it warn the clients that use it.
	Deprecated bool `json:"deprecated,omitempty"`
	// DeprecationWarning replaces the default warning.
	DeprecationWarning *string                      `json:"deprecationWarning,omitempty"`
	Schema             *CompositeResourceValidation `json:"schema,omitempty"`
	// AdditionalPrinterColumns are shown by kubectl get.
	AdditionalPrinterColumns []extv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns,omitempty"`
}

// CompositeResourceValidation holds the schema of a composite's own fields.
type CompositeResourceValidation struct {
	// OpenAPIV3Schema is written as in a CRD.
	// +kubebuilder:pruning:PreserveUnknownFields
	OpenAPIV3Schema runtime.RawExtension `json:"openAPIV3Schema,omitempty"`
}

// CompositeResourceDefinitionStatus says what is served.
type CompositeResourceDefinitionStatus struct {
	ConditionedStatus `json:",inline"`

	Controllers CompositeResourceDefinitionControllerStatus `json:"controllers,omitempty,omitzero"`
}

// CompositeResourceDefinitionControllerStatus holds the types that are being reconciled.
type CompositeResourceDefinitionControllerStatus struct {
	CompositeResourceTypeRef      TypeReference `json:"compositeResourceType,omitempty,omitzero"`
	CompositeResourceClaimTypeRef TypeReference `json:"compositeResourceClaimType,omitempty,omitzero"`
}

// TypeReference names a kind at a version.
type TypeReference struct {
	// APIVersion is GROUP/VERSION.
	APIVersion string `json:"apiVersion"`
	// Kind is a kind of that group.
	Kind string `json:"kind"`
}

// TypeReferenceTo returns a reference to gvk.
func TypeReferenceTo(gvk schema.GroupVersionKind) TypeReference {
	return TypeReference{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

// GetCompositeGroupVersionKind returns the composite's kind, at the referenceable version.
func (in CompositeResourceDefinition) GetCompositeGroupVersionKind() schema.GroupVersionKind {
	gvk := schema.GroupVersionKind{Group: in.Spec.Group, Kind: in.Spec.Names.Kind}
	for _, version := range in.Spec.Versions {
		if version.Referenceable {
			gvk.Version = version.Name
		}
	}
	return gvk
}

// GetClaimGroupVersionKind returns the claim's kind, or the zero value if none is offered.
func (in CompositeResourceDefinition) GetClaimGroupVersionKind() schema.GroupVersionKind {
	if !in.OffersClaim() {
		return schema.GroupVersionKind{}
	}
	return in.GetCompositeGroupVersionKind().GroupVersion().WithKind(in.Spec.ClaimNames.Kind)
}

// OffersClaim reports whether the definition has a claim.
func (in CompositeResourceDefinition) OffersClaim() bool { return in.Spec.ClaimNames != nil }

// GetConnectionSecretKeys returns the connection details that may be published.
func (in *CompositeResourceDefinition) GetConnectionSecretKeys() []string {
	return in.Spec.ConnectionSecretKeys
}
