package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition types.
const (
	// TypeEstablished says that a definition's composites are served and reconciled.
	TypeEstablished = "Established"
	// TypeOffered says the same of its claims.
	TypeOffered = "Offered"
	// TypeReady says that everything in a composite, or behind a claim, can be used.
	TypeReady = "Ready"
	// TypeSynced says that the last pass over an object met no error.
	TypeSynced = "Synced"
)

// Reasons for Established and Offered.
const (
	ReasonWatchingComposite    = "WatchingCompositeResource"
	ReasonWatchingClaim        = "WatchingCompositeResourceClaim"
	ReasonTerminatingComposite = "TerminatingCompositeResource"
	ReasonTerminatingClaim     = "TerminatingCompositeResourceClaim"
)

// Reasons for Ready and Synced.
const (
	ReasonAvailable        = "Available"
	ReasonCreating         = "Creating"
	ReasonDeleting         = "Deleting"
	ReasonWaiting          = "Waiting"
	ReasonReconcileSuccess = "ReconcileSuccess"
	ReasonReconcileError   = "ReconcileError"
	ReasonReconcilePaused  = "ReconcilePaused"
)

// ConditionedStatus is a status with conditions.
type ConditionedStatus struct {
	// Conditions has at most one of each type.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// WatchingComposite is the condition of a definition whose composites are reconciled.
func WatchingComposite() metav1.Condition {
	return condition(TypeEstablished, metav1.ConditionTrue, ReasonWatchingComposite)
}

// TerminatingComposite is the condition of a definition whose composites are being removed.
func TerminatingComposite() metav1.Condition {
	return condition(TypeEstablished, metav1.ConditionFalse, ReasonTerminatingComposite)
}

// WatchingClaim is the condition of a definition whose claims are reconciled.
func WatchingClaim() metav1.Condition {
	return condition(TypeOffered, metav1.ConditionTrue, ReasonWatchingClaim)
}

// TerminatingClaim is the condition of a definition whose claims are being removed.
func TerminatingClaim() metav1.Condition {
	return condition(TypeOffered, metav1.ConditionFalse, ReasonTerminatingClaim)
}

func condition(kind string, status metav1.ConditionStatus, reason string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, LastTransitionTime: metav1.Now()}
}
