package drain

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

const (
	// maxInFlight bounds a node's concurrent moves and pauses. More would share its disk, and each have more downtime.
	maxInFlight = 4
	// retryAfter spaces the attempts on a sandbox that could not leave, since each one freezes it.
	retryAfter = 30 * time.Second
)

// planDepartures begins to move, or else to pause, as many of the sandboxes as may go at once.
func (p *plan) planDepartures(v view, leaving []*agentsv1.Sandbox) {
	p.sandboxes = len(leaving)
	if len(leaving) > 0 && !kube.NodeReady(v.node) {
		p.block("the node is not Ready, so its sandboxes cannot be saved")
		return
	}
	room := maxInFlight
	for _, sb := range leaving {
		if v.inFlight(sb) {
			room--
		}
	}
	for _, sb := range leaving {
		if inPool(sb) {
			p.discard = append(p.discard, sb)
			continue
		}
		next, obstacle := depart(v, sb)
		switch {
		case obstacle != "" && !v.cordoned(): // The eviction's caller has to retry.
			p.update = append(p.update, change{sb, withEviction(sb, nil)})
		case obstacle != "":
			p.block("Sandbox %s %s", nameOf(sb), obstacle)
		case next != nil && room > 0:
			p.update = append(p.update, *next)
			room--
		}
	}
}

// depart returns the change that moves or pauses sb, or else what blocks that. It returns neither
// if there is only something to wait for.
func depart(v view, sb *agentsv1.Sandbox) (next *change, obstacle string) {
	// The Sandbox's status.nodeName is consistent with the rest of it, which a cached Pod may not be.
	if paddockv1.PendingSnapshot(sb) != "" || sb.Suspended() || sb.Status.NodeName != v.name {
		return nil, ""
	}
	// An attempt is recorded before it is requested, so only lastOperation shows that it took place.
	last, op := attempt(sb), sb.Status.LastOperation
	failed := last.NodeName == v.name && op != nil && op.Snapshot == last.Snapshot && op.Result == agentsv1.OperationFailed
	why := cmp.Or(placement.Anchor(sb), v.peers.Refusal(v.name, paddockv1.AnyOtherNode))
	switch {
	case failed && last.Operation == agentsv1.OperationPause && v.now.Sub(last.Time.Time) < retryAfter:
		return nil, "could be neither moved nor paused: " + op.Message
	case failed && last.Operation == agentsv1.OperationMove:
		why = cmp.Or(op.Message, op.Reason)
	case why == "":
		moving, err := paddock.Moving(sb, paddock.MoveOptions{})
		if err != nil {
			return nil, "cannot be saved: " + err.Error()
		}
		return v.begin(sb, moving, agentsv1.OperationMove, ""), ""
	}
	if !v.cordoned() { // It would be resumed here at once.
		return nil, "cannot move: " + why
	}
	return v.begin(sb, paddock.Pausing(sb), agentsv1.OperationPause, why), ""
}

// begin records an attempt in requested, which is sb with a move or a pause asked for. That is nil if none can begin yet.
func (v view) begin(sb, requested *agentsv1.Sandbox, operation agentsv1.OperationType, reason string) *change {
	if requested == nil {
		return nil
	}
	requested.Status.Drain = &agentsv1.SandboxDrain{
		NodeName: v.name, Time: metav1.NewTime(v.now), Operation: operation, Snapshot: paddockv1.PendingSnapshot(requested), Reason: reason,
	}
	return &change{sb, requested}
}

// inFlight reports whether a drain is moving or pausing sb, off the node of v.
func (v view) inFlight(sb *agentsv1.Sandbox) bool {
	phase := sb.Phase()
	justRequested := phase == agentsv1.SandboxRunning && sb.Suspended()
	return attempt(sb).NodeName == v.name && (justRequested || phase == agentsv1.SandboxPausing || !sb.Suspended() && paddockv1.MovingTo(sb) != "")
}

// attempt returns the latest attempt to take sb off a node, or the zero value.
func attempt(sb *agentsv1.Sandbox) agentsv1.SandboxDrain {
	return ptr.Deref(sb.Status.Drain, agentsv1.SandboxDrain{})
}

// pausedByDrain reports whether sb is still in the pause that a drain began, and not in one of its owner's.
func pausedByDrain(sb *agentsv1.Sandbox) bool {
	last := attempt(sb)
	return last.Operation == agentsv1.OperationPause && last.Snapshot == paddockv1.PendingSnapshot(sb) && sb.Suspended()
}

// heldOn names the node from which an eviction of sb is being held, or is "".
func heldOn(sb *agentsv1.Sandbox) string {
	if e := sb.Status.Eviction; e != nil && !e.Released {
		return e.NodeName
	}
	return ""
}

// withEviction returns a copy of sb with that status.eviction.
func withEviction(sb *agentsv1.Sandbox, eviction *agentsv1.SandboxEviction) *agentsv1.Sandbox {
	sb = sb.DeepCopy()
	sb.Status.Eviction = eviction
	return sb
}
