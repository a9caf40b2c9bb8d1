package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CopyLabel is the label that tells a node to keep a copy of a SandboxSnapshot, and so allows it to
// fetch one. Only Paddock's server sets it. The node that took the snapshot needs none.
func CopyLabel(node string) string { return node + ".node.paddock.dev/copy" }

// AssignTo tells a node to keep a copy of the snapshot.
func (s *SandboxSnapshot) AssignTo(node string) {
	metav1.SetMetaDataLabel(&s.ObjectMeta, CopyLabel(node), "true")
}

// AssignedTo reports whether a node is meant to have the snapshot, as its taker or for a copy.
func (s *SandboxSnapshot) AssignedTo(node string) bool {
	return s.Spec.Source != nil && (s.Spec.Source.NodeName == node || s.Labels[CopyLabel(node)] == "true")
}

// HeldBy reports whether a node has the snapshot on its disk.
func (s *SandboxSnapshot) HeldBy(node string) bool {
	return slices.Contains(s.Status.Copies, node)
}
