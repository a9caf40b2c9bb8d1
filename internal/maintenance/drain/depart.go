package drain

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

const (
	// atOnce bounds a node's departures. More would share its disk, and each be silent for longer.
	atOnce = 4
	// retryAfter spaces the attempts on a sandbox that stays put, since each one freezes it.
	retryAfter = 30 * time.Second
)

// planDepartures begins to move, or else to pause, as many of the sandboxes as may go at once.
func (p *plan) planDepartures(v view, leaving []*agentsv1.Sandbox) {
	p.sandboxes = len(leaving)
	if len(leaving) > 0 && !kube.NodeReady(v.node) {
		p.block("the node is not Ready, so its sandboxes cannot be saved")
		return
	}
	room := atOnce
	for _, sb := range leaving {
		if noteOf(sb).Node == v.name && inFlight(sb) {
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
		case obstacle != "" && !v.cordoned(): // It is for whoever evicts to try again.
			p.update = append(p.update, change{sb, withEviction(sb, "")})
		case obstacle != "":
			p.block("Sandbox %s %s", nameOf(sb), obstacle)
		case next != nil && room > 0:
			p.update = append(p.update, change{sb, next})
			room--
		}
	}
}

// depart returns sb with its move or pause asked for, or else what stands in the way. It returns
// neither if there is only something to wait for.
func depart(v view, sb *agentsv1.Sandbox) (next *agentsv1.Sandbox, obstacle string) {
	// The Sandbox's own word on its node is as fresh as its annotations, which a Pod's may not be.
	if paddockv1.PendingSnapshot(sb) != "" || suspended(sb) || sb.Status.NodeName != v.name {
		return nil, ""
	}
	last := noteOf(sb)
	why := cmp.Or(placement.Anchor(sb), v.peers.Refusal(v.name, paddockv1.AnyOtherNode))
	switch {
	case last.Node == v.name && last.Pause != "" && v.now.Sub(last.At.Time) < retryAfter:
		return nil, "could be neither moved nor paused: " + failure(sb, agentsv1.SandboxConditionPauseFailed)
	case last.Node == v.name && last.Pause == "":
		why = failure(sb, paddockv1.SandboxConditionMoveFailed)
	case why == "":
		moving, err := paddock.Moving(sb, paddock.MoveOptions{})
		if err != nil {
			return nil, "cannot be saved: " + err.Error()
		}
		if moving == nil {
			return nil, ""
		}
		return note{Node: v.name, At: metav1.NewTime(v.now)}.writeOn(moving), ""
	}
	if !v.cordoned() { // It would be resumed here at once.
		return nil, "cannot move: " + why
	}
	if next = paddock.Pausing(sb); next == nil {
		return nil, ""
	}
	return note{Node: v.name, At: metav1.NewTime(v.now), Pause: paddockv1.PendingSnapshot(next), Why: why}.writeOn(next), ""
}

// inFlight reports whether a move or a pause has begun and not ended.
func inFlight(sb *agentsv1.Sandbox) bool {
	if suspended(sb) {
		return paddockv1.PendingSnapshot(sb) != "" && !sb.Is(agentsv1.SandboxConditionSuspended)
	}
	return paddockv1.MovingTo(sb) != ""
}

func failure(sb *agentsv1.Sandbox, condition agentsv1.ConditionType) string {
	if c := meta.FindStatusCondition(sb.Status.Conditions, condition.String()); c != nil && c.Status == metav1.ConditionTrue {
		return c.Message
	}
	return "the attempt was called off"
}
