// Package v1alpha1 holds Paddock's own kinds, and the names that its parts write on other kinds.
//
// +kubebuilder:object:generate=true
// +groupName=paddock.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of these kinds.
	GroupVersion = schema.GroupVersion{Group: "paddock.dev", Version: "v1alpha1"}

	// SchemeBuilder collects the functions that register these kinds.
	SchemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(GroupVersion, &SandboxSnapshot{}, &SandboxSnapshotList{}, &APIKey{}, &APIKeyList{}, &Installation{}, &InstallationList{},
			&TemplateBuild{}, &TemplateBuildList{})
		metav1.AddToGroupVersion(scheme, GroupVersion)
		return nil
	})

	// AddToScheme registers these kinds with a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)
