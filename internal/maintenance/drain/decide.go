package drain

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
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
	// occupants are in a stable order.
	occupants []occupant
	peers     placement.Nodes
	snapshots []paddockv1.SandboxSnapshot
}

// occupant is a Pod on the node, or a Sandbox whose status.drain or status.eviction names the node, or a Pod with its Sandbox.
type occupant struct {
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
	for _, t := range v.occupants {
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
	// Until then, most snapshots are those of moves, which are deleted when those end.
	if p.sandboxes == 0 && v.cordoned() && (v.request != nil || v.holdsEvictions()) {
		p.planCopies(v)
	}
	for _, sb := range left {
		p.planCleanUp(v, sb)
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

// mustLeave reports whether the occupant is a sandbox whose memory is here or in flight, and that has to leave.
func (v view) mustLeave(t occupant) bool {
	sb := t.sandbox
	switch {
	case sb == nil || sb.DeletionTimestamp != nil || !isPaddockNode(v.node):
		return false
	case v.request == nil && heldOn(sb) != v.name:
		return false
	}
	return t.pod != nil && holdsMemory(t.pod, sb) || v.inFlight(sb)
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

// planCleanUp is for a Sandbox that has left or is paused. It releases a held eviction. Once the node
// is back, it resumes what the drain paused, and clears status.drain.
func (p *plan) planCleanUp(v view, sb *agentsv1.Sandbox) {
	ours := attempt(sb).NodeName == v.name
	if ours {
		p.count(sb)
	}
	switch {
	case heldOn(sb) == v.name:
		if !v.cordoned() || p.sandboxes == 0 && len(p.copyOff) == 0 {
			p.update = append(p.update, change{sb, withEviction(sb, &agentsv1.SandboxEviction{NodeName: v.name, Released: true})})
		}
	case !ours || v.node != nil && (v.cordoned() || !kube.NodeReady(v.node)):
	case pausedByDrain(sb):
		p.wake = append(p.wake, sb)
	default:
		cleared := sb.DeepCopy()
		cleared.Status.Drain = nil
		p.update = append(p.update, change{sb, cleared})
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
	return slices.ContainsFunc(v.occupants, func(t occupant) bool { return t.sandbox != nil && heldOn(t.sandbox) == v.name })
}

// began returns when the request's drain began.
func (v view) began() time.Time {
	if drain := v.request.Status.Drain; drain != nil {
		return drain.StartedAt.Time
	}
	return v.now
}

func nameOf(obj client.Object) string {
	return client.ObjectKeyFromObject(obj).String()
}

// holdsMemory reports whether evicting a Sandbox's Pod from a Paddock node could lose its memory.
func holdsMemory(pod *corev1.Pod, sb *agentsv1.Sandbox) bool {
	switch statuses := pod.Status.ContainerStatuses; pod.Status.Phase {
	case corev1.PodRunning:
		return len(statuses) == 0 || slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil })
	case corev1.PodPending:
		return paddockv1.PendingSnapshot(sb) != "" && sb.Phase() != agentsv1.SandboxFailed
	}
	return false
}

// stays reports whether a drain that began at a time leaves a Pod alone: it runs nothing, or belongs
// to the node, or was put there in spite of the cordon and would only come back.
func stays(pod *corev1.Pod, began time.Time) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && owner.Kind == "DaemonSet" ||
		kube.PodEnded(pod) ||
		pod.CreationTimestamp.After(began) && slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon)
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
}

// sandboxName names the Sandbox that controls a Pod, or is "".
func sandboxName(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Sandbox" && owner.APIVersion == agentsv1.GroupVersion.String() {
		return owner.Name
	}
	return ""
}

func inPool(sb *agentsv1.Sandbox) bool {
	owner := metav1.GetControllerOfNoCopy(sb)
	return owner != nil && owner.Kind == "SandboxWarmPool" && owner.APIVersion == extv1.GroupVersion.String()
}

func isPaddockNode(node *corev1.Node) bool {
	return node != nil && node.Labels[paddockv1.NodeLabel] == "true"
}
