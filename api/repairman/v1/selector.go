package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaintenanceSelector gives some nodes a budget of their own, which holds beside the cluster's.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:printcolumn:name="Percent",type=integer,JSONPath=".spec.limit"
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=".status.nodes"
// +kubebuilder:printcolumn:name="Count",type=integer,JSONPath=".status.limit"
// +kubebuilder:printcolumn:name="Error",type=string,JSONPath=".status.error"
type MaintenanceSelector struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec chooses the nodes and sets their budget.
	// +optional
	Spec MaintenanceSelectorSpec `json:"spec,omitzero"`

	// status reports that budget.
	// +optional
	Status MaintenanceSelectorStatus `json:"status,omitzero"`
}

// MaintenanceSelectorSpec chooses nodes and sets their budget.
type MaintenanceSelectorSpec struct {
	// nodeSelector chooses nodes by their labels. Unset chooses all.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// limit is a percentage of those nodes, rounded down to no less than one. Zero stops their
	// approvals. Unset sets no budget.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Limit *uint `json:"limit,omitempty"`
}

// MaintenanceSelectorStatus reports the budget of some nodes.
type MaintenanceSelectorStatus struct {
	// nodes counts the chosen nodes.
	// +optional
	Nodes uint `json:"nodes,omitempty"`

	// limit is their budget in nodes, less those that the MaintenanceLimit's policies find unavailable.
	// +optional
	Limit uint `json:"limit,omitempty"`

	// error says what is wrong with nodeSelector. Until that is fixed, no request is approved.
	// +optional
	Error string `json:"error,omitempty"`
}

// MaintenanceSelectorList is a list of MaintenanceSelectors.
//
// +kubebuilder:object:root=true
type MaintenanceSelectorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MaintenanceSelector `json:"items"`
}
