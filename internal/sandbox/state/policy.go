package state

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// MissingPolicy says which NetworkPolicy a sandbox has lost, and so has no traffic for. It is "" if none.
func MissingPolicy(sb *agentsv1.Sandbox) string {
	c := meta.FindStatusCondition(sb.Status.Conditions, agentsv1.SandboxConditionNetworkPolicyMissing.String())
	if c == nil || c.Status != metav1.ConditionTrue {
		return ""
	}
	return c.Message
}
