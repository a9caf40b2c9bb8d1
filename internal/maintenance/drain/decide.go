package drain

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

// view is what one pass knows of a node. None of it may be changed.
type view struct {
	now  time.Time
	name string
	// node is nil if it does not exist.
	node *corev1.Node
	// request is the active request to drain the node, or nil.
	request *repairmanv1.MaintenanceRequest
	// tenants are in a steady order.
	tenants   []tenant
	peers     placement.Nodes
	snapshots []paddockv1.SandboxSnapshot
}

// tenant is a Pod on the node, or a Sandbox that is marked for the node, or a Pod with its Sandbox.
type tenant struct {
	pod     *corev1.Pod
	sandbox *agentsv1.Sandbox
}

// plan is a node's next step.
type plan struct {
	// cordon is the Node as it should be, if that differs. Nothing else is done until it is so.
	cordon *corev1.Node

	update  []change
	wake    []*agentsv1.Sandbox
	discard []*agentsv1.Sandbox
	evict   []*corev1.Pod
	copyOff []*paddockv1.SandboxSnapshot

	// sandboxes and pods count those that have yet to leave. blocked says why some cannot.
	sandboxes, pods int
	blocked         []string
	outcome         repairmanv1.DrainStatus
}

// change is a Sandbox as it is, and as it should be.
type change struct{ from, to *agentsv1.Sandbox }

// decide plans the next step of a node's drain, or of its return.
func decide(v view) plan {
	if node := decideCordon(v.node, v.request); node != nil {
		return plan{cordon: node}
	}
	var (
		p       plan
		leaving []*agentsv1.Sandbox
		left    []*agentsv1.Sandbox
	)
	for _, t := range v.tenants {
		if v.mustLeave(t) {
			leaving = append(leaving, t.sandbox)
			continue
		}
		if v.request != nil && t.pod != nil && !stays(t.pod, v.began()) {
			p.planEviction(t.pod)
		}
		if t.sandbox != nil {
			left = append(left, t.sandbox)
		}
	}
	p.planDepartures(v, leaving)
	// Until then, most snapshots are those of moves, which go when they are over.
	if p.sandboxes == 0 && v.cordoned() && (v.request != nil || v.holdsEvictions()) {
		p.planCopies(v)
	}
	for _, sb := range left {
		p.planAftermath(v, sb)
	}
	return p
}

// decideCordon returns the Node with our own cordon put on or taken off, or nil for no change. A
// cordon that was there first is not ours.
func decideCordon(node *corev1.Node, request *repairmanv1.MaintenanceRequest) *corev1.Node {
	if node == nil {
		return nil
	}
	switch ours := node.Annotations[repairmanv1.CordonedForAnnotation]; {
	case request != nil && (!node.Spec.Unschedulable || ours != "" && ours != request.Name):
		node = node.DeepCopy()
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, repairmanv1.CordonedForAnnotation, request.Name)
		return node
	case request == nil && ours != "":
		node = node.DeepCopy()
		node.Spec.Unschedulable = false
		delete(node.Annotations, repairmanv1.CordonedForAnnotation)
		return node
	}
	return nil
}

// mustLeave reports whether the tenant is a sandbox with memory here or in flight, which is wanted off.
func (v view) mustLeave(t tenant) bool {
	sb := t.sandbox
	switch {
	case sb == nil || sb.DeletionTimestamp != nil || !isPaddockNode(v.node):
		return false
	case v.request == nil && heldOn(sb) != v.name:
		return false
	}
	return t.pod != nil && holdsMemory(t.pod, sb) || noteOf(sb).Node == v.name && inFlight(sb)
}

func (p *plan) planEviction(pod *corev1.Pod) {
	p.pods++
	if pod.DeletionTimestamp == nil {
		p.evict = append(p.evict, pod)
	}
}

func (p *plan) planCopies(v view) {
	for i := range v.snapshots {
		switch snap := &v.snapshots[i]; {
		case !v.peers.DependsOn(snap, v.name):
		case snap.Captured() && len(v.peers.Open(v.name)) == 0:
			p.outcome.StrandedSnapshots++
		default:
			p.copyOff = append(p.copyOff, snap)
		}
	}
	if len(p.copyOff) > 0 && !kube.NodeReady(v.node) {
		p.block("the node is not Ready, so its snapshots cannot be copied")
	}
}

// planAftermath sees to a Sandbox that has left or is paused: it lets a held eviction go, and once
// the node is back it resumes what it paused and forgets the rest.
func (p *plan) planAftermath(v view, sb *agentsv1.Sandbox) {
	n := noteOf(sb)
	if n.Node == v.name {
		p.count(sb, n)
	}
	switch {
	case heldOn(sb) == v.name:
		if !v.cordoned() || p.sandboxes == 0 && len(p.copyOff) == 0 {
			p.update = append(p.update, change{sb, withEviction(sb, evictionDone)})
		}
	case n.Node != v.name || v.node != nil && (v.cordoned() || !kube.NodeReady(v.node)):
	case n.pauses(sb):
		p.wake = append(p.wake, sb)
	default:
		forgotten := sb.DeepCopy()
		delete(forgotten.Annotations, noteAnnotation)
		p.update = append(p.update, change{sb, forgotten})
	}
}

func (p *plan) block(format string, args ...any) {
	p.blocked = append(p.blocked, fmt.Sprintf(format, args...))
}

func (p *plan) finished() bool {
	return p.sandboxes+p.pods+len(p.copyOff) == 0
}

func (v view) cordoned() bool {
	return v.node != nil && v.node.Spec.Unschedulable
}

func (v view) holdsEvictions() bool {
	for _, t := range v.tenants {
		if t.sandbox != nil && heldOn(t.sandbox) == v.name {
			return true
		}
	}
	return false
}

// began is when the request's drain did.
func (v view) began() time.Time {
	if drain := v.request.Status.Drain; drain != nil {
		return drain.StartedAt.Time
	}
	return v.now
}

func nameOf(obj client.Object) string {
	return client.ObjectKeyFromObject(obj).String()
}
