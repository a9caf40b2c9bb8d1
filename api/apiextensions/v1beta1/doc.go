// Package v1beta1 holds the kinds that define environments: CompositeResourceDefinition,
// Composition and their companions. Every other version of the group has the same schema.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The group and version of these kinds.
const (
	Group   = "apiextensions.crossplane.io"
	Version = "v1beta1"
)

var (
	// SchemeGroupVersion is the group and version of these kinds.
	SchemeGroupVersion = schema.GroupVersion{Group: Group, Version: Version}

	// SchemeBuilder collects the functions that register these kinds.
	SchemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(SchemeGroupVersion,
			&CompositeResourceDefinition{}, &CompositeResourceDefinitionList{},
			&Composition{}, &CompositionList{},
			&CompositionRevision{}, &CompositionRevisionList{},
			&EnvironmentConfig{}, &EnvironmentConfigList{},
		)
		metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
		return nil
	})

	// AddToScheme registers these kinds with a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)

// The names of the two main kinds, in several forms.
var (
	CompositeResourceDefinitionKind             = "CompositeResourceDefinition"
	CompositeResourceDefinitionGroupKind        = CompositeResourceDefinitionKind + "." + Group
	CompositeResourceDefinitionKindAPIVersion   = CompositeResourceDefinitionGroupKind + "/" + Version
	CompositeResourceDefinitionGroupVersionKind = SchemeGroupVersion.WithKind(CompositeResourceDefinitionKind)

	CompositionKind             = "Composition"
	CompositionGroupKind        = CompositionKind + "." + Group
	CompositionKindAPIVersion   = CompositionGroupKind + "/" + Version
	CompositionGroupVersionKind = SchemeGroupVersion.WithKind(CompositionKind)
)
