package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaintenancePolicy is a reason for counting a node as unavailable.
//
// +kubebuilder:validation:Enum=None;NotReady;Unschedulable
type MaintenancePolicy string

const (
	// None matches no node.
	None MaintenancePolicy = "None"
	// NotReady matches a node whose condition Ready is False, Unknown or missing.
	NotReady MaintenancePolicy = "NotReady"
	// Unschedulable matches a cordoned node.
	Unschedulable MaintenancePolicy = "Unschedulable"
)

// MaintenanceLimit is the cluster's budget: how many nodes may be out of service at once.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=maintenancelimits,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:printcolumn:name="Percent",type=integer,format=int32,JSONPath=".spec.limit"
// +kubebuilder:printcolumn:name="Count",type=integer,format=int32,JSONPath=".status.limit"
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'node'",message="a MaintenanceLimit is named after the type of request that it limits, and the only type is node"
type MaintenanceLimit struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec sets the budget.
	// +optional
	Spec MaintenanceLimitSpec `json:"spec,omitzero"`

	// status reports how it is spent.
	// +optional
	Status MaintenanceLimitStatus `json:"status,omitzero"`
}

// MaintenanceLimitSpec sets the budget.
type MaintenanceLimitSpec struct {
	// limit is a percentage of all nodes, rounded down to no less than one. Zero stops approvals.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Limit uint `json:"limit,omitempty"`

	// policies say which nodes spend the budget without a request.
	// +optional
	Policies []MaintenancePolicy `json:"policies,omitempty"`
}

// MaintenanceLimitStatus reports how the budget is spent.
type MaintenanceLimitStatus struct {
	// limit is the budget in nodes, less those that are unavailable. Requests are not subtracted.
	// +optional
	Limit uint `json:"limit,omitempty"`

	// unavailable gives each unavailable node the first policy that it matches.
	// +optional
	Unavailable map[string]MaintenancePolicy `json:"unavailable,omitempty"`

	// slots lists the requests that hold a slot. One is entered here before it is approved.
	// +listType=atomic
	// +optional
	Slots []MaintenanceSlot `json:"slots,omitempty"`
}

// MaintenanceSlot is one request's share of the budget.
type MaintenanceSlot struct {
	// request is the name of the request.
	Request string `json:"request"`

	// uid is the UID of the request.
	UID types.UID `json:"uid"`

	// node is the request's node.
	Node string `json:"node"`

	// since is when the slot was given. Deadlines count from then.
	Since metav1.MicroTime `json:"since"`
}

// MaintenanceLimitList is a list of MaintenanceLimits.
//
// +kubebuilder:object:root=true
type MaintenanceLimitList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MaintenanceLimit `json:"items"`
}
