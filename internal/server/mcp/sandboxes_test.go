package mcp

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

func TestAViewNamesAMissingPolicy(t *testing.T) {
	for status, want := range map[metav1.ConditionStatus]string{metav1.ConditionTrue: "which", metav1.ConditionFalse: ""} {
		sb := &agentsv1.Sandbox{}
		sb.Status.Conditions = []metav1.Condition{{Type: agentsv1.SandboxConditionNetworkPolicyMissing.String(), Status: status, Message: "which"}}
		if got := viewOf(sb).PolicyMissing; got != want {
			t.Errorf("while the condition is %s: got %q, want %q", status, got, want)
		}
	}
}
