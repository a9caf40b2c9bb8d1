package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaintenanceState is how far a request has come. It only goes forward.
//
// +kubebuilder:validation:Enum=Pending;Approved;InProgress;Completed
type MaintenanceState string

const (
	// Pending is how a requester creates a request.
	Pending MaintenanceState = "Pending"
	// Approved is set by Paddock alone. The request holds a slot.
	Approved MaintenanceState = "Approved"
	// InProgress is set by the requester when its work begins. The request holds a slot.
	InProgress MaintenanceState = "InProgress"
	// Completed is set by the requester, or by Paddock at a deadline. It is final.
	Completed MaintenanceState = "Completed"
)

// MaintenanceRequest asks for approval to take one node out of service.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=maintenancerequests,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:printcolumn:name="Name",type=string,JSONPath=".spec.name"
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=".spec.type"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".spec.state"
// +kubebuilder:printcolumn:name="Wait",type=string,JSONPath=".status.conditions[?(@.type=='Waiting')].reason"
// +kubebuilder:printcolumn:name="Drain",type=string,JSONPath=".status.conditions[?(@.type=='Drained')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type MaintenanceRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the node, and holds the request's state.
	// +kubebuilder:default={}
	// +optional
	Spec MaintenanceRequestSpec `json:"spec,omitzero"`

	// status says why the request waits, and reports its drain.
	// +optional
	Status MaintenanceRequestStatus `json:"status,omitzero"`
}

// Active reports whether the request has been approved and has not ended.
func (r *MaintenanceRequest) Active() bool {
	return r.DeletionTimestamp == nil && (r.Spec.State == Approved || r.Spec.State == InProgress)
}

// Ended reports whether the request has been completed or deleted, which is final.
func (r *MaintenanceRequest) Ended() bool {
	return r.DeletionTimestamp != nil || r.Spec.State == Completed
}

// MaintenanceRequestSpec names the node, and holds the request's state.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)",message="name is immutable"
type MaintenanceRequestSpec struct {
	// name names the node.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// state is how far the request has come.
	// +kubebuilder:default=Pending
	// +kubebuilder:validation:XValidation:rule="self == oldSelf || self == 'Completed' || oldSelf == 'Pending' && self == 'Approved' || oldSelf == 'Approved' && self == 'InProgress'",message="state goes from Pending to Approved to InProgress, and from any of them to Completed"
	// +optional
	State MaintenanceState `json:"state,omitempty"`

	// type is what name names.
	// +kubebuilder:default=node
	// +kubebuilder:validation:Enum=node
	// +optional
	Type string `json:"type,omitempty"`

	// drain has Paddock cordon and drain the node once the request is approved. The requester then
	// waits for the condition Drained.
	// +optional
	Drain bool `json:"drain,omitempty"`

	// startDeadlineSeconds completes a request that is not InProgress this long after its approval.
	// +kubebuilder:validation:Minimum=1
	// +optional
	StartDeadlineSeconds int32 `json:"startDeadlineSeconds,omitempty"`

	// completionDeadlineSeconds completes a request this long after its approval.
	// +kubebuilder:validation:Minimum=1
	// +optional
	CompletionDeadlineSeconds int32 `json:"completionDeadlineSeconds,omitempty"`
}

// MaintenanceRequestStatus says why a request waits, and reports its drain.
type MaintenanceRequestStatus struct {
	// conditions holds Waiting and Drained.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ticket is the resourceVersion at which the request began to wait. It orders the requests of
	// one second, which a creationTimestamp cannot.
	// +optional
	Ticket string `json:"ticket,omitempty"`

	// drain is set once a drain has begun, and is left as it was when the request ends.
	// +optional
	Drain *DrainStatus `json:"drain,omitempty"`
}

// DrainStatus says what a drain has done.
type DrainStatus struct {
	// startedAt is when the drain began.
	StartedAt metav1.Time `json:"startedAt"`

	// moved counts the sandboxes that have gone to other nodes.
	// +optional
	Moved int32 `json:"moved,omitempty"`

	// paused lists the first 100 sandboxes that could not move, and so are paused until the node is back.
	// +listType=atomic
	// +optional
	Paused []PausedSandbox `json:"paused,omitempty"`

	// strandedSnapshots counts the snapshots whose only copy stays here, because there is no other node.
	// +optional
	StrandedSnapshots int32 `json:"strandedSnapshots,omitempty"`
}

// PausedSandbox is a Sandbox that a drain has paused.
type PausedSandbox struct {
	// namespace is the Sandbox's.
	Namespace string `json:"namespace"`

	// name is the Sandbox's.
	Name string `json:"name"`

	// reason says why it could not move.
	Reason string `json:"reason"`
}

// MaintenanceRequestList is a list of MaintenanceRequests.
//
// +kubebuilder:object:root=true
type MaintenanceRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MaintenanceRequest `json:"items"`
}
