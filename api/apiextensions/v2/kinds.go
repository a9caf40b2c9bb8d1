// Package v2 holds the definition whose composites are namespaced by default.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"paddock.dev/paddock/api/apiextensions/v1beta1"
)

// AddToScheme registers these kinds with a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: v1beta1.Group, Version: "v2"}
	scheme.AddKnownTypes(version,
		&CompositeResourceDefinition{}, &CompositeResourceDefinitionList{},
	)
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// CompositeResourceDefinition defines a kind of composite.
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

	Spec   CompositeResourceDefinitionSpec           `json:"spec"`
	Status v1beta1.CompositeResourceDefinitionStatus `json:"status,omitempty,omitzero"`
}

// CompositeResourceDefinitionList is a list of CompositeResourceDefinitions.
//
// +kubebuilder:object:root=true
type CompositeResourceDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompositeResourceDefinition `json:"items"`
}

// CompositeResourceDefinitionSpec describes the kind to serve.
type CompositeResourceDefinitionSpec struct {
	v1beta1.Definition `json:",inline"`

	// +kubebuilder:default=Namespaced
	Scope v1beta1.Scope `json:"scope,omitempty"`
}
