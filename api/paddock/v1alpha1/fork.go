package v1alpha1

import (
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

const (
	// DefaultForkLimit applies on a Node without ForkLimitAnnotation.
	DefaultForkLimit = 128
	// DefaultForkLease applies on a Node without ForkLeaseAnnotation.
	DefaultForkLease = time.Hour
	// MaxForkLease caps the lease of a fork's child.
	MaxForkLease = 24 * time.Hour
)

// ForkReasonChildMissing means that a child was deleted, or never made, before all were Ready.
const ForkReasonChildMissing = "ChildMissing"

// ForkSpec says what children to make of a snapshot.
type ForkSpec struct {
	// count is the number of children, up to the node's limit.
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`

	// ttlSeconds is how long each child lives, capped at a day. Zero means the node's default.
	// +kubebuilder:validation:Minimum=0
	// +optional
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`
}

// ForkStatus is the outcome of a fork: every child, or a reason why there is none.
type ForkStatus struct {
	// children lists the new Sandboxes.
	// +listType=atomic
	// +optional
	Children []agentsv1.ForkedSandbox `json:"children,omitempty"`

	// reason is the cause of failure, in one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message explains the failure.
	// +optional
	Message string `json:"message,omitempty"`
}
