// Package v1alpha1 holds EnvironmentConfig at the version that older files use.
// Its types only define that version of the CRDs. Clients use package v1beta1.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v1alpha1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EnvironmentConfig is data that compositions can patch from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=envcfg
type EnvironmentConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Data is merged into the environment of each composite that chooses it.
	Data map[string]extv1.JSON `json:"data,omitempty"`
}
