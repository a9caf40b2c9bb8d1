package claim

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

// Outcome reports whether c is Ready and, if waiting will not make it so, the condition that says why.
func Outcome(c *extv1.SandboxClaim) (ready bool, obstacle *metav1.Condition) {
	condition := meta.FindStatusCondition(c.Status.Conditions, conditionReady)
	switch {
	case condition == nil || condition.ObservedGeneration != c.Generation:
		return false, nil
	case condition.Status == metav1.ConditionTrue:
		return true, nil
	}
	switch condition.Reason {
	case extv1.ReasonSandboxMissing, extv1.ReasonSandboxNotReady, extv1.ReasonSandboxCreatePending, agentsv1.SandboxReasonPodTerminating:
		return false, nil
	case agentsv1.SandboxReasonDependenciesNotReady:
		if meta.IsStatusConditionTrue(c.Status.Conditions, conditionStalled) {
			return false, meta.FindStatusCondition(c.Status.Conditions, conditionStalled)
		}
		return false, nil
	}
	return false, condition
}
