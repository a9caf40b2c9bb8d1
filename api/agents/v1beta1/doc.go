// Package v1beta1 holds the Sandbox kind, and the bodies of its pause, resume, fork and snapshot verbs.
//
// +kubebuilder:object:generate=true
// +groupName=agents.x-k8s.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of these kinds.
	GroupVersion = schema.GroupVersion{Group: "agents.x-k8s.io", Version: "v1beta1"}

	// SchemeGroupVersion is GroupVersion under the name that generated clients expect.
	SchemeGroupVersion = GroupVersion

	// SchemeBuilder collects the functions that register these kinds.
	SchemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(GroupVersion,
			&Sandbox{}, &SandboxList{},
			&SandboxPauseOptions{}, &SandboxResumeOptions{},
			&SandboxForkOptions{}, &SandboxForkResult{},
			&SandboxSnapshotOptions{}, &SandboxSnapshotResult{},
			&SandboxHistoryOptions{}, &SandboxHistoryResult{},
			&SandboxCheckpointOptions{}, &SandboxCheckpointResult{},
			&SandboxRollbackOptions{},
			&SandboxDiffOptions{}, &SandboxDiffResult{},
		)
		metav1.AddToGroupVersion(scheme, GroupVersion)
		return nil
	})

	// AddToScheme registers these kinds with a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)

// Resource qualifies a resource's name with this group.
func Resource(resource string) schema.GroupResource {
	return GroupVersion.WithResource(resource).GroupResource()
}
