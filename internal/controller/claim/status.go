package claim

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

const (
	conditionReady    = string(agentsv1.SandboxConditionReady)
	conditionFinished = string(agentsv1.SandboxConditionFinished)
	conditionStalled  = string(agentsv1.SandboxConditionStalled)
)

// mirrored are the conditions that a claim has only once a Sandbox of its has had them, as they
// read when its present Sandbox has not.
var mirrored = []metav1.Condition{
	{Type: conditionFinished, Status: metav1.ConditionFalse, Reason: agentsv1.SandboxReasonNotFinished, Message: "Sandbox has not finished"},
	{Type: conditionStalled, Status: metav1.ConditionFalse, Reason: agentsv1.SandboxReasonNotStalled, Message: "Sandbox is not stalled"},
}

// refusal is a claim's own reason for not being Ready.
type refusal struct {
	reason, message string
}

// statusOf is the claim's status if its Sandbox is sb, which may be nil. why, unless nil, overrides
// the Sandbox's readiness.
func statusOf(v view, sb *agentsv1.Sandbox, why *refusal) extv1.SandboxClaimStatus {
	status := extv1.SandboxClaimStatus{Conditions: slices.Clone(v.claim.Status.Conditions)}
	set := func(c metav1.Condition) {
		c.ObservedGeneration, c.LastTransitionTime = v.claim.Generation, metav1.NewTime(v.now)
		meta.SetStatusCondition(&status.Conditions, c)
	}
	set(readiness(sb, why))

	var source []metav1.Condition
	if sb != nil {
		source = sb.Status.Conditions
		status.SandboxStatus = extv1.SandboxStatus{Name: sb.Name, PodIPs: slices.Clone(sb.Status.PodIPs), ServiceFQDN: sb.Status.ServiceFQDN}
	}
	for _, absent := range mirrored {
		recorded := meta.FindStatusCondition(status.Conditions, absent.Type)
		switch c := meta.FindStatusCondition(source, absent.Type); {
		case c != nil:
			set(*c)
			meta.FindStatusCondition(status.Conditions, c.Type).LastTransitionTime = c.LastTransitionTime
		case recorded != nil && sb == nil:
			// It outlasts the Sandbox, since a claim that expired by Finished has to stay expired.
			set(*recorded)
		case recorded != nil:
			set(absent)
		}
	}
	return status
}

func readiness(sb *agentsv1.Sandbox, why *refusal) metav1.Condition {
	switch {
	case why != nil:
	case sb == nil:
		why = &refusal{extv1.ReasonSandboxMissing, "Waiting for a member of the pool to start"}
	case !sb.DeletionTimestamp.IsZero():
		why = &refusal{extv1.ReasonSandboxMissing, "Sandbox is being deleted"}
	default:
		if ready := meta.FindStatusCondition(sb.Status.Conditions, conditionReady); ready != nil {
			return *ready
		}
		why = &refusal{extv1.ReasonSandboxNotReady, "Sandbox is not ready"}
	}
	return metav1.Condition{Type: conditionReady, Status: metav1.ConditionFalse, Reason: why.reason, Message: why.message}
}
