// Package v2 holds the definition whose composites are namespaced by default.
// Its types only define that version of the CRDs. Clients use package v1beta1.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"paddock.dev/paddock/api/apiextensions/v1beta1"
)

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

// CompositeResourceDefinitionSpec describes the kind to serve.
type CompositeResourceDefinitionSpec struct {
	v1beta1.Definition `json:",inline"`

	// +kubebuilder:default=Namespaced
	Scope v1beta1.Scope `json:"scope,omitempty"`
}
