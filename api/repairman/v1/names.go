package v1

const (
	// TypeNode is the only type of request, and so the name of the only MaintenanceLimit.
	TypeNode = "node"

	// ClientNameLabel (on a request) names the program that made it.
	ClientNameLabel = "maintenancerequests.repairman.k8s.io/clientname"

	// DeadlineExceededAnnotation (on a request) says which deadline made Paddock complete it.
	DeadlineExceededAnnotation = "paddock.dev/deadline-exceeded"

	// CordonedForAnnotation (on a Node) marks a cordon as Paddock's own, and names its request.
	CordonedForAnnotation = "paddock.dev/cordoned-for"
)

// The reasons of events.
const (
	// EventMaintenanceApproved is on a request that has been given a slot.
	EventMaintenanceApproved = "MaintenanceApproved"
	// EventUpdatedLimits is on a MaintenanceLimit whose status.limit or status.unavailable has changed.
	EventUpdatedLimits = "UpdatedLimits"
)

// A request's Waiting condition and its reasons.
const (
	// ConditionWaiting is True while a request cannot be approved. It is absent if there was no wait.
	ConditionWaiting = "Waiting"
	// ReasonNoLimit means that there is no MaintenanceLimit.
	ReasonNoLimit = "NoLimit"
	// ReasonNodeNotFound means that the node does not exist.
	ReasonNodeNotFound = "NodeNotFound"
	// ReasonNodeHeld means that another request holds the node.
	ReasonNodeHeld = "NodeHeld"
	// ReasonBudgetZero means that a limit of 0% covers the node.
	ReasonBudgetZero = "BudgetZero"
	// ReasonBudgetSpent means that a budget that covers the node has no room.
	ReasonBudgetSpent = "BudgetSpent"
	// ReasonInvalidSelector means that nobody can tell which nodes a MaintenanceSelector protects.
	ReasonInvalidSelector = "InvalidSelector"
	// ReasonApproved means that the wait has ended with a slot.
	ReasonApproved = "Approved"
	// ReasonWithdrawn means that the request was completed without one.
	ReasonWithdrawn = "Withdrawn"
)

// A request's Drained condition and its reasons.
const (
	// ConditionDrained is True once the node can be stopped. It is absent until a drain begins.
	ConditionDrained = "Drained"
	// ReasonDrained means that nothing is left to do.
	ReasonDrained = "Drained"
	// ReasonDraining means that Pods or snapshots are on their way out.
	ReasonDraining = "Draining"
	// ReasonBlocked means that something cannot leave the node at present. It is tried again.
	ReasonBlocked = "Blocked"
)
