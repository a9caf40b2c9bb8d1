package cli

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

type sandboxEdit func(*agentsv1.Sandbox)

func sandboxWith(edits ...sandboxEdit) *agentsv1.Sandbox {
	sb := &agentsv1.Sandbox{Namespace: "team", Name: "dev"}
	for _, edit := range edits {
		edit(sb)
	}
	return sb
}

func withCondition(t agentsv1.ConditionType, status metav1.ConditionStatus, reason, message string) sandboxEdit {
	return func(sb *agentsv1.Sandbox) {
		sb.Status.Conditions = append(sb.Status.Conditions, metav1.Condition{Type: t.String(), Status: status, Reason: reason, Message: message})
	}
}

func TestSandboxState(t *testing.T) {
	notReady := func(reason string) sandboxEdit {
		return withCondition(agentsv1.SandboxConditionReady, "False", reason, "exit code 3")
	}
	stalled := func(reason string) sandboxEdit {
		return withCondition(agentsv1.SandboxConditionStalled, "True", reason, "the cause")
	}
	ready := withCondition(agentsv1.SandboxConditionReady, "True", agentsv1.SandboxReasonDependenciesReady, "")
	stopped := withCondition(agentsv1.SandboxConditionSuspended, "True", agentsv1.SandboxReasonSuspendedPodTerminated, "")
	suspend := func(sb *agentsv1.Sandbox) { sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended }
	pending := func(sb *agentsv1.Sandbox) { paddockv1.SetPendingSnapshot(sb, "memory") }
	edited := func(sb *agentsv1.Sandbox) { sb.Generation++ }
	deleted := func(sb *agentsv1.Sandbox) { sb.DeletionTimestamp = &metav1.Time{} }

	for _, test := range []struct {
		name    string
		sandbox *agentsv1.Sandbox
		want    state
		whyNot  string
	}{
		{"new", sandboxWith(), stateStarting, "still starting"},
		{"ready", sandboxWith(ready), stateRunning, "<nil>"},
		{"still loading pages", sandboxWith(ready, pending), stateRunning, "<nil>"},
		{"told to pause", sandboxWith(ready, suspend, pending, edited), statePausing, "is paused"},
		{"paused", sandboxWith(suspend, pending, stopped), statePaused, `is paused: run "paddock resume dev"`},
		{"told to resume", sandboxWith(pending, stopped, edited), stateStarting, "still starting"},
		{"told to suspend", sandboxWith(suspend), stateSuspending, "is suspended"},
		{"suspended", sandboxWith(suspend, stopped), stateSuspended, "is suspended"},
		{"expired while paused", sandboxWith(suspend, pending, stopped, notReady(agentsv1.SandboxReasonExpired)), stateExpired, "has expired"},
		{"succeeded", sandboxWith(notReady(agentsv1.SandboxReasonPodSucceeded)), stateCompleted, "paddock logs dev"},
		{"failed", sandboxWith(notReady(agentsv1.SandboxReasonPodFailed)), stateFailed, "exit code 3"},
		{"no image", sandboxWith(stalled("ErrImagePull")), stateFailed, "the cause"},
		{"no room", sandboxWith(stalled("Unschedulable")), stateUnschedulable, "the cause"},
		{"deleted", sandboxWith(ready, deleted), stateDeleting, "being deleted"},
	} {
		if got, _ := sandboxState(test.sandbox); got != test.want {
			t.Errorf("%s: state is %s, want %s", test.name, got, test.want)
		}
		if got := fmt.Sprint(whyNotRunning(test.sandbox)); !strings.Contains(got, test.whyNot) {
			t.Errorf("%s: the explanation %q lacks %q", test.name, got, test.whyNot)
		}
	}
}
