package drain

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

const maxListed = 100

// count adds a Sandbox that the drain has moved or paused to the outcome.
func (p *plan) count(sb *agentsv1.Sandbox) {
	switch last := attempt(sb); {
	case last.Operation == agentsv1.OperationMove && sb.Status.NodeName != last.NodeName:
		p.outcome.Moved++
	case pausedByDrain(sb):
		p.outcome.Paused = append(p.outcome.Paused, repairmanv1.PausedSandbox{Namespace: sb.Namespace, Name: sb.Name, Reason: fmt.Sprintf("%.500s", last.Reason)})
	}
}

// report returns the request's status once the plan has been carried out.
func report(v view, p plan) repairmanv1.MaintenanceRequestStatus {
	outcome := p.outcome
	drained := metav1.Condition{
		Type: repairmanv1.ConditionDrained, Status: metav1.ConditionFalse, Reason: repairmanv1.ReasonDraining,
		Message: "Waiting for " + tally(amount{p.sandboxes, "sandbox", "sandboxes", ""}, amount{p.pods, "Pod", "Pods", ""}, amount{len(p.copyOff), "snapshot", "snapshots", ""}),
	}
	switch {
	case p.finished():
		drained.Status, drained.Reason = metav1.ConditionTrue, repairmanv1.ReasonDrained
		drained.Message = tally(
			amount{int(outcome.Moved), "sandbox", "sandboxes", " moved"},
			amount{len(outcome.Paused), "sandbox", "sandboxes", " paused in place"},
			amount{int(outcome.StrandedSnapshots), "snapshot", "snapshots", " left with no copy elsewhere"})
	case len(p.blocked) > 0:
		drained.Reason = repairmanv1.ReasonBlocked
		drained.Message += fmt.Sprintf(": %.2000s", p.blocked[0])
	}
	outcome.StartedAt = metav1.NewTime(v.began())
	outcome.Paused = outcome.Paused[:min(len(outcome.Paused), maxListed)]
	status := *v.request.Status.DeepCopy()
	status.Drain = &outcome
	meta.SetStatusCondition(&status.Conditions, drained)
	return status
}

type amount struct {
	n                 int
	one, many, suffix string
}

// tally lists the amounts that are not zero.
func tally(amounts ...amount) string {
	var parts []string
	for _, a := range amounts {
		switch {
		case a.n == 1:
			parts = append(parts, "1 "+a.one+a.suffix)
		case a.n > 1:
			parts = append(parts, fmt.Sprintf("%d %s%s", a.n, a.many, a.suffix))
		}
	}
	return strings.Join(parts, ", ")
}
