package cli

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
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

func inPhase(phase agentsv1.SandboxPhase, message string) sandboxEdit {
	return func(sb *agentsv1.Sandbox) { sb.Status.Phase, sb.Status.Message = phase, message }
}

func TestWhyNotRunning(t *testing.T) {
	suspend := func(sb *agentsv1.Sandbox) { sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended }
	deleted := func(sb *agentsv1.Sandbox) { sb.DeletionTimestamp = &metav1.Time{} }
	for name, test := range map[string]struct {
		sandbox *agentsv1.Sandbox
		want    string
	}{
		"new":            {sandboxWith(), "still starting"},
		"running":        {sandboxWith(inPhase(agentsv1.SandboxRunning, "")), "<nil>"},
		"pausing":        {sandboxWith(suspend, inPhase(agentsv1.SandboxPausing, "")), "is paused"},
		"paused":         {sandboxWith(suspend, inPhase(agentsv1.SandboxPaused, "")), `is paused: run "paddock resume dev"`},
		"told to resume": {sandboxWith(inPhase(agentsv1.SandboxPaused, "")), "still starting"},
		"suspending":     {sandboxWith(suspend, inPhase(agentsv1.SandboxSuspending, "")), "is suspended"},
		"suspended":      {sandboxWith(suspend, inPhase(agentsv1.SandboxSuspended, "")), "is suspended"},
		"expired":        {sandboxWith(suspend, inPhase(agentsv1.SandboxExpired, "")), "has expired"},
		"succeeded":      {sandboxWith(inPhase(agentsv1.SandboxCompleted, "")), "paddock logs dev"},
		"failed":         {sandboxWith(inPhase(agentsv1.SandboxFailed, "exit code 3")), "exit code 3"},
		"no room":        {sandboxWith(inPhase(agentsv1.SandboxUnschedulable, "the cause")), "the cause"},
		"deleted":        {sandboxWith(inPhase(agentsv1.SandboxRunning, ""), deleted), "being deleted"},
	} {
		if got := fmt.Sprint(whyNotRunning(test.sandbox)); !strings.Contains(got, test.want) {
			t.Errorf("%s: the explanation %q lacks %q", name, got, test.want)
		}
	}
}
