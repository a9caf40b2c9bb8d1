package cli

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/sandbox/state"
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
		want    state.State
		whyNot  string
	}{
		{"new", sandboxWith(), state.Starting, "still starting"},
		{"ready", sandboxWith(ready), state.Running, "<nil>"},
		{"still loading pages", sandboxWith(ready, pending), state.Running, "<nil>"},
		{"told to pause", sandboxWith(ready, suspend, pending, edited), state.Pausing, "is paused"},
		{"paused", sandboxWith(suspend, pending, stopped), state.Paused, `is paused: run "paddock resume dev"`},
		{"told to resume", sandboxWith(pending, stopped, edited), state.Starting, "still starting"},
		{"told to suspend", sandboxWith(suspend), state.Suspending, "is suspended"},
		{"suspended", sandboxWith(suspend, stopped), state.Suspended, "is suspended"},
		{"expired while paused", sandboxWith(suspend, pending, stopped, notReady(agentsv1.SandboxReasonExpired)), state.Expired, "has expired"},
		{"succeeded", sandboxWith(notReady(agentsv1.SandboxReasonPodSucceeded)), state.Completed, "paddock logs dev"},
		{"failed", sandboxWith(notReady(agentsv1.SandboxReasonPodFailed)), state.Failed, "exit code 3"},
		{"no image", sandboxWith(stalled("ErrImagePull")), state.Failed, "the cause"},
		{"no room", sandboxWith(stalled("Unschedulable")), state.Unschedulable, "the cause"},
		{"deleted", sandboxWith(ready, deleted), state.Deleting, "being deleted"},
	} {
		if got, _ := state.Of(test.sandbox); got != test.want {
			t.Errorf("%s: state is %s, want %s", test.name, got, test.want)
		}
		if got := fmt.Sprint(whyNotRunning(test.sandbox)); !strings.Contains(got, test.whyNot) {
			t.Errorf("%s: the explanation %q lacks %q", test.name, got, test.whyNot)
		}
	}
}
