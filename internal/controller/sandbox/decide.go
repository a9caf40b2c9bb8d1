package sandbox

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

// observed is everything that a decision rests on. A nil object does not exist.
type observed struct {
	now     time.Time
	sandbox *agentsv1.Sandbox
	// existingPod is whatever Pod has the name of the Sandbox's. See pod.
	existingPod *corev1.Pod
	// extraPods names other Pods that the Sandbox controls.
	extraPods []string
	// onPaddockNode says that existingPod's memory can be saved.
	onPaddockNode bool
	service       *corev1.Service
	claims        map[string]*corev1.PersistentVolumeClaim
	// snapshot is the one that is pending, or else that the Pod template names.
	snapshot *paddockv1.SandboxSnapshot
	// target is that of a rollback which may turn back, and targetVerdict is verdict for a Pod that starts from it.
	target        *paddockv1.SandboxSnapshot
	targetVerdict confinement.Verdict
	// recovery is the one that paddockv1.RecoverySnapshot names.
	recovery *paddockv1.SandboxSnapshot
	// nodes are read only during a move, a rollback or a recovery.
	nodes placement.Nodes
	// likelyNode is the node that a move which is beginning will most likely end on, or "".
	likelyNode string
	// verdict is how the namespace's NetworkPolicies confine the Sandbox.
	verdict confinement.Verdict
}

// plan is a Sandbox's next step.
type plan struct {
	// The writes, which are done in order and stop at the first failure.
	remove []client.Object
	update []change
	create []client.Object

	memory
	recreations int32
	// blocked says why a child that is wanted cannot be made.
	blocked *cause
	// wake is when to decide again if nothing changes. Zero means never.
	wake time.Duration
}

// change is an object as it is, and as it should be.
type change struct{ from, to client.Object }

// cause explains a condition.
type cause struct {
	reason, message string
	// stall is the reason to give in condition Stalled, or "" if waiting may help.
	stall string
	// routine marks a Pod that is starting with nothing more to say. See statusDelay.
	routine bool
	// recovery is set in a loss after which the Sandbox went back to a checkpoint.
	recovery *agentsv1.Recovery
}

// decide plans a Sandbox's next step.
func decide(o observed) plan {
	sb := o.sandbox
	expiry := o.expiry()
	if dueAction(expiry, o.now) == agentsv1.ExpiryDelete {
		return plan{remove: []client.Object{sb}, holder: sb.Status.PodUID}
	}
	p := plan{memory: decideMemory(o), recreations: sb.Status.Recreations}
	if expiry != nil && expiry.Time != nil && o.now.Before(expiry.Time.Time) {
		p.wakeIn(expiry.Time.Sub(o.now))
	}
	if o.mayTurnBack() && o.target != nil && o.target.Outcome() == nil {
		p.wakeIn(recoveryRecheck)
	}
	p.planSandbox(o)
	p.planClaims(o)
	p.planPod(o)
	p.planService(o)
	return p
}

func (p *plan) wakeIn(d time.Duration) {
	p.wake = kube.Sooner(p.wake, d)
}

// block records c, unless an earlier obstacle is already known.
func (p *plan) block(c *cause) {
	p.blocked = cmp.Or(p.blocked, c)
}

func (o observed) meantToRun() bool {
	return !o.sandbox.Suspended() && !o.expired()
}

func (o observed) pending() string {
	return paddockv1.PendingSnapshot(o.sandbox)
}

// pod returns the Pod that the Sandbox controls or is about to adopt, or nil. With a snapshot
// pending it adopts none, since that Pod would take the snapshot's place.
func (o observed) pod() *corev1.Pod {
	if o.existingPod == nil {
		return nil
	}
	if t := ownershipOf(o.existingPod, o.sandbox); t == owned || t == adoptable && o.pending() == "" {
		return o.existingPod
	}
	return nil
}

// livePodIs reports whether the Sandbox's Pod has that UID and is not being deleted.
func (o observed) livePodIs(uid types.UID) bool {
	pod := o.pod()
	return pod != nil && pod.UID == uid && !terminating(pod)
}
