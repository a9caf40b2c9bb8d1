package v1alpha1

import (
	"fmt"
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

const (
	// DefaultForkLimit applies on a Node without ForkLimitAnnotation.
	DefaultForkLimit = 128
	// DefaultForkLease applies on a Node without ForkLeaseAnnotation.
	DefaultForkLease = time.Hour
	// MaxForkLease is the longest lease that a fork may ask for.
	MaxForkLease = 24 * time.Hour
)

// ForkReasonChildMissing means that a child was deleted, or never made, before all were Ready.
const ForkReasonChildMissing = "ChildMissing"

// ForkLeaseTooLong explains why a lease over MaxForkLease is refused.
func ForkLeaseTooLong(lease time.Duration) string {
	return fmt.Sprintf(`a lease of %s is over a fork's maximum of %s: ask for less, and extend it with "paddock keep"`, lease, MaxForkLease)
}

// ForkSpec says what children to make of a snapshot.
type ForkSpec struct {
	// count is the number of children, up to the node's limit.
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`

	// ttlSeconds is each child's lease, up to a day. Zero means the node's default.
	// +kubebuilder:validation:Minimum=0
	// +optional
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`

	// firstTTLSeconds takes the place of ttlSeconds until a child is first paused.
	// +kubebuilder:validation:Minimum=0
	// +optional
	FirstTTLSeconds int32 `json:"firstTTLSeconds,omitempty"`

	// onExpiry says what happens at the end of a child's lease.
	// +kubebuilder:default=ShutdownTime
	// +optional
	OnExpiry ForkExpiry `json:"onExpiry,omitempty"`
}

// ForkExpiry says what happens to a fork's child at the end of its lease.
//
// +kubebuilder:validation:Enum=ShutdownTime;Delete;Pause;Inherit
type ForkExpiry string

const (
	// ForkExpiryShutdownTime is ForkExpiryDelete, but the first lease counts from the fork and its end
	// is the child's shutdownTime. It is for agent-sandbox's clients, which read only that.
	ForkExpiryShutdownTime ForkExpiry = "ShutdownTime"
	// ForkExpiryDelete deletes the child.
	ForkExpiryDelete ForkExpiry = "Delete"
	// ForkExpiryPause pauses the child.
	ForkExpiryPause ForkExpiry = "Pause"
	// ForkExpiryInherit pauses the child if its source pauses at expiry, and lets traffic wake it if
	// that wakes its source.
	ForkExpiryInherit ForkExpiry = "Inherit"
)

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
