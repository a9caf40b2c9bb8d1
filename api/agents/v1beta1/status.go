package v1beta1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SandboxStatus reports what is running.
type SandboxStatus struct {
	// phase sums up the rest of the status in one word.
	// +optional
	Phase SandboxPhase `json:"phase,omitempty"`

	// message says why the Sandbox is in phase Starting, Unschedulable or Failed.
	// +optional
	Message string `json:"message,omitempty"`

	// memory says where the Sandbox's memory and files are. It is absent if it has none that can be saved.
	// +optional
	Memory *Memory `json:"memory,omitempty"`

	// lastOperation is the latest start, pause, resume, move or rollback, with its result.
	// +optional
	LastOperation *Operation `json:"lastOperation,omitempty"`

	// expiry says when the Sandbox expires, and what happens then.
	// +optional
	Expiry *Expiry `json:"expiry,omitempty"`

	// origin says what the Sandbox was made from. It is absent for one that was made from an image.
	// +optional
	Origin *Origin `json:"origin,omitempty"`

	// checkpointNodes names the Paddock nodes that it has last run on, the latest first. They keep its checkpoints.
	// +listType=atomic
	// +optional
	CheckpointNodes []string `json:"checkpointNodes,omitempty"`

	// recovery says what the Sandbox went back to after its latest loss. It is absent if that was no checkpoint.
	// +optional
	Recovery *Recovery `json:"recovery,omitempty"`

	// serviceFQDN is the Service's name in cluster DNS.
	// +optional
	ServiceFQDN string `json:"serviceFQDN,omitempty"`

	// service names the Service, if there is one.
	// +optional
	Service string `json:"service,omitempty"`

	// conditions are never removed once they have been set.
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// selector is a label selector that matches the Pod.
	// +optional
	LabelSelector string `json:"selector,omitempty"`

	// podIPs are the Pod's addresses, one for each family.
	// +optional
	PodIPs []string `json:"podIPs,omitempty"`

	// nodeName is the Pod's node.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// podUID identifies the Pod that holds the Sandbox's memory, once one has run on a Paddock node.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`

	// recreations counts the Pods in a row that failedPodPolicy has replaced, which sets its backoff.
	// +optional
	Recreations int32 `json:"recreations,omitempty"`

	// drain is set while the maintenance of a node is moving or pausing the Sandbox.
	// +optional
	Drain *SandboxDrain `json:"drain,omitempty"`

	// eviction is set once someone has asked to evict the Sandbox's Pod.
	// +optional
	Eviction *SandboxEviction `json:"eviction,omitempty"`

	// confinement records the directions in which NetworkPolicies limit the Sandbox.
	// +optional
	Confinement *Confinement `json:"confinement,omitempty"`
}

// SandboxPhase sums up a Sandbox's status in one word, which every interface shows.
//
// +kubebuilder:validation:Enum=Starting;Running;Moving;Pausing;Paused;Suspending;Suspended;Unschedulable;Completed;Failed;Expired;Deleting
type SandboxPhase string

// The phases. A Paused Sandbox has its memory in a snapshot, and a Suspended one has none.
const (
	SandboxStarting      SandboxPhase = "Starting"
	SandboxRunning       SandboxPhase = "Running"
	SandboxMoving        SandboxPhase = "Moving"
	SandboxPausing       SandboxPhase = "Pausing"
	SandboxPaused        SandboxPhase = "Paused"
	SandboxSuspending    SandboxPhase = "Suspending"
	SandboxSuspended     SandboxPhase = "Suspended"
	SandboxUnschedulable SandboxPhase = "Unschedulable"
	SandboxCompleted     SandboxPhase = "Completed"
	SandboxFailed        SandboxPhase = "Failed"
	SandboxExpired       SandboxPhase = "Expired"
	SandboxDeleting      SandboxPhase = "Deleting"
)

// SandboxPhases lists every phase.
var SandboxPhases = []SandboxPhase{
	SandboxStarting, SandboxRunning, SandboxMoving, SandboxPausing, SandboxPaused, SandboxSuspending,
	SandboxSuspended, SandboxUnschedulable, SandboxCompleted, SandboxFailed, SandboxExpired, SandboxDeleting,
}

// Stopped reports whether the phase is that of a Sandbox which needs a resume.
func (p SandboxPhase) Stopped() bool {
	return p == SandboxPausing || p == SandboxPaused || p == SandboxSuspending || p == SandboxSuspended
}

// Phase returns status.phase, brought up to date with a deletion or a resume that has just been
// asked for. The controller reports a quick resume only once it is over.
func (s *Sandbox) Phase() SandboxPhase {
	switch {
	case s.DeletionTimestamp != nil:
		return SandboxDeleting
	case s.Status.Phase.Stopped() && !s.Suspended():
		return SandboxStarting
	}
	return cmp.Or(s.Status.Phase, SandboxStarting)
}

// Memory says where a Sandbox's memory and files are.
type Memory struct {
	// state is Live while only the Pod has them, Saving during a pause or a move, Saved while only the
	// snapshot of that pause or move has them, Restoring until a Pod has loaded all of a snapshot, and
	// Recovering while the last checkpoint of a Pod that was deleted is being made a snapshot.
	State MemoryState `json:"state"`

	// snapshot names the SandboxSnapshot, in every state but Live.
	// +optional
	Snapshot string `json:"snapshot,omitempty"`

	// layers names those of the snapshot that the sandbox was last restored from. A bucket keeps them,
	// so that the next pause need not upload them again.
	// +listType=atomic
	// +optional
	Layers []string `json:"layers,omitempty"`
}

// MemoryState is the state of a Memory.
//
// +kubebuilder:validation:Enum=Live;Saving;Saved;Restoring;Recovering
type MemoryState string

// The states of a Memory.
const (
	MemoryLive       MemoryState = "Live"
	MemorySaving     MemoryState = "Saving"
	MemorySaved      MemoryState = "Saved"
	MemoryRestoring  MemoryState = "Restoring"
	MemoryRecovering MemoryState = "Recovering"
)

// SavedIn names the snapshot that is, or is about to be, the only copy of the memory. It is "" if
// there is none, or if m is nil.
func (m *Memory) SavedIn() string {
	if m == nil || m.State != MemorySaving && m.State != MemorySaved {
		return ""
	}
	return m.Snapshot
}

// Recovery is a return to a checkpoint after a loss.
type Recovery struct {
	// time is the moment that the Sandbox went back to.
	Time metav1.Time `json:"time"`

	// filesOnly is true if its processes started afresh.
	// +optional
	FilesOnly bool `json:"filesOnly,omitempty"`
}

// Operation is a change to a Sandbox that takes time and can fail.
type Operation struct {
	// type is Start for the first start, and otherwise Pause, Resume, Move or Rollback.
	Type OperationType `json:"type"`

	// snapshot names the SandboxSnapshot that it saves or restores, if any.
	// +optional
	Snapshot string `json:"snapshot,omitempty"`

	// atExpiry is true for a pause that began because the Sandbox expired.
	// +optional
	AtExpiry bool `json:"atExpiry,omitempty"`

	// result is final for a Pause, a Move or a Rollback. A Start or a Resume that has Failed stays pending, and
	// succeeds if its cause goes away.
	Result OperationResult `json:"result"`

	// reason is the cause of a failure, in one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message explains a failure.
	// +optional
	Message string `json:"message,omitempty"`
}

// OperationType is the type of an Operation.
//
// +kubebuilder:validation:Enum=Start;Pause;Resume;Move;Rollback
type OperationType string

// The types of Operation.
const (
	OperationStart    OperationType = "Start"
	OperationPause    OperationType = "Pause"
	OperationResume   OperationType = "Resume"
	OperationMove     OperationType = "Move"
	OperationRollback OperationType = "Rollback"
)

// OperationResult is the result of an Operation.
//
// +kubebuilder:validation:Enum=InProgress;Succeeded;Failed
type OperationResult string

// The results of an Operation.
const (
	OperationInProgress OperationResult = "InProgress"
	OperationSucceeded  OperationResult = "Succeeded"
	OperationFailed     OperationResult = "Failed"
)

// Expiry says when a Sandbox expires, and what happens then.
type Expiry struct {
	// time is spec.shutdownTime, or else the end of the lease. It is absent while neither applies.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`

	// action is Pause, or else spec.shutdownPolicy.
	Action ExpiryAction `json:"action"`

	// lease is the duration that time was counted with, if it is the end of a lease.
	// +optional
	Lease *metav1.Duration `json:"lease,omitempty"`

	// leaseStarted is true once the Sandbox has been Ready. Until then, time only bounds its start.
	// +optional
	LeaseStarted bool `json:"leaseStarted,omitempty"`

	// cancelledShutdownTime is a spec.shutdownTime that no longer applies, because the Sandbox has a
	// lease or pauses at expiry, and has been paused since it was set.
	// +optional
	CancelledShutdownTime *metav1.Time `json:"cancelledShutdownTime,omitempty"`
}

// ExpiryAction is what happens when a Sandbox expires.
//
// +kubebuilder:validation:Enum=Pause;Delete;Retain
type ExpiryAction string

// The actions at expiry.
const (
	ExpiryPause  ExpiryAction = "Pause"
	ExpiryDelete              = ExpiryAction(ShutdownPolicyDelete)
	ExpiryRetain              = ExpiryAction(ShutdownPolicyRetain)
)

// Origin says what a Sandbox was made from. What it names may have been deleted since.
type Origin struct {
	// sandbox names the Sandbox that this one is a fork of.
	// +optional
	Sandbox string `json:"sandbox,omitempty"`

	// snapshot names the SandboxSnapshot that it first started from.
	// +optional
	Snapshot string `json:"snapshot,omitempty"`

	// template names its SandboxTemplate.
	// +optional
	Template string `json:"template,omitempty"`
}

// SandboxDrain is the latest attempt to take a Sandbox off a node that is being drained.
type SandboxDrain struct {
	// nodeName is that node.
	NodeName string `json:"nodeName"`

	// time is when the attempt began.
	Time metav1.Time `json:"time"`

	// operation is Move or Pause.
	Operation OperationType `json:"operation"`

	// snapshot names the SandboxSnapshot of that operation.
	// +optional
	Snapshot string `json:"snapshot,omitempty"`

	// reason says why the Sandbox was paused instead of moved.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// SandboxEviction is a request to evict a Sandbox's Pod, which Paddock answers with a move or a pause.
type SandboxEviction struct {
	// nodeName is the node that the Pod was on.
	NodeName string `json:"nodeName"`

	// released is true once the Sandbox has left that node.
	// +optional
	Released bool `json:"released,omitempty"`
}
