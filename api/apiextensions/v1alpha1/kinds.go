// Package v1alpha1 holds EnvironmentConfig at the version that older files use.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v1alpha1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"paddock.dev/paddock/api/apiextensions/v1beta1"
)

// AddToScheme registers these kinds with a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: v1beta1.Group, Version: "v1alpha1"}
	scheme.AddKnownTypes(version,
		&EnvironmentConfig{}, &EnvironmentConfigList{},
	)
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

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

// EnvironmentConfigList is a list of EnvironmentConfigs.
//
// +kubebuilder:object:root=true
type EnvironmentConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EnvironmentConfig `json:"items"`
}
