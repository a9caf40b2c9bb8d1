package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SandboxWarmPoolUpdateStrategyType says what becomes of members when their template changes.
//
// +kubebuilder:validation:Enum=OnReplenish;Recreate
type SandboxWarmPoolUpdateStrategyType string

const (
	// OnReplenishSandboxWarmPoolUpdateStrategyType keeps stale members and hands them out.
	OnReplenishSandboxWarmPoolUpdateStrategyType SandboxWarmPoolUpdateStrategyType = "OnReplenish"
	// RecreateSandboxWarmPoolUpdateStrategyType replaces stale members and never hands one out.
	RecreateSandboxWarmPoolUpdateStrategyType SandboxWarmPoolUpdateStrategyType = "Recreate"
)

const (
	// PoolConditionReady is True while a pool has as many Ready members as it should.
	PoolConditionReady = "Ready"

	// PoolReasonFull goes with Ready True.
	PoolReasonFull = "Full"
	// PoolReasonScaling means that members are being added, started or removed.
	PoolReasonScaling = "Scaling"
	// PoolReasonCreateFailed means that a member, or its NetworkPolicy, could not be created.
	PoolReasonCreateFailed = "CreateFailed"
	// PoolReasonMemberFailed means that a member has ended or cannot start.
	PoolReasonMemberFailed = "MemberFailed"

	// ReasonTemplateNotFound lasts, on a pool or a claim, until the pool's template exists.
	ReasonTemplateNotFound = "TemplateNotFound"
)

// SandboxWarmPool keeps started Sandboxes for claims to take.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:resource:shortName=swp
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=".status.readyReplicas"
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=".spec.replicas"
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=".spec.sandboxTemplateRef.name",priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type SandboxWarmPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to keep warm.
	Spec SandboxWarmPoolSpec `json:"spec"`

	// status counts the members.
	// +optional
	Status SandboxWarmPoolStatus `json:"status,omitzero"`
}

// SandboxWarmPoolSpec says what a pool keeps warm.
type SandboxWarmPoolSpec struct {
	// replicas is the number of unclaimed Sandboxes to keep.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// sandboxTemplateRef names the template of the members.
	TemplateRef SandboxTemplateRef `json:"sandboxTemplateRef"`

	// updateStrategy says what becomes of members when the template changes.
	// +optional
	UpdateStrategy *SandboxWarmPoolUpdateStrategy `json:"updateStrategy,omitempty"`

	// readinessGracePeriodSeconds is how long a scheduled member has to become Ready before it is
	// replaced. Unset, it is 300.
	// +kubebuilder:validation:Minimum=30
	// +optional
	ReadinessGracePeriodSeconds *int32 `json:"readinessGracePeriodSeconds,omitempty"`
}

// SandboxTemplateRef names a SandboxTemplate in the same namespace.
type SandboxTemplateRef struct {
	// name is the template's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// SandboxWarmPoolUpdateStrategy says what becomes of members when their template changes.
type SandboxWarmPoolUpdateStrategy struct {
	// type is the strategy.
	// +kubebuilder:default=OnReplenish
	// +optional
	Type SandboxWarmPoolUpdateStrategyType `json:"type,omitempty"`
}

// SandboxWarmPoolStatus counts a pool's members.
type SandboxWarmPoolStatus struct {
	// replicas counts the members that are not being deleted.
	// +optional
	Replicas int32 `json:"replicas"`

	// readyReplicas counts those of them that are Ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// selector is a label selector for the members and their Pods.
	// +optional
	Selector string `json:"selector,omitempty"`

	// observedGeneration is the generation that this status describes.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, which says why a pool is not full.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SandboxWarmPoolList is a list of SandboxWarmPools.
//
// +kubebuilder:object:root=true
type SandboxWarmPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SandboxWarmPool `json:"items"`
}
