// Package v1 holds the kinds that coordinate node maintenance.
//
// +kubebuilder:object:generate=true
// +groupName=repairman.k8s.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of these kinds.
	GroupVersion = schema.GroupVersion{Group: "repairman.k8s.io", Version: "v1"}

	// SchemeBuilder collects the functions that register these kinds.
	SchemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(GroupVersion,
			&MaintenanceLimit{}, &MaintenanceLimitList{},
			&MaintenanceRequest{}, &MaintenanceRequestList{},
			&MaintenanceSelector{}, &MaintenanceSelectorList{},
		)
		metav1.AddToGroupVersion(scheme, GroupVersion)
		return nil
	})

	// AddToScheme registers these kinds with a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)
