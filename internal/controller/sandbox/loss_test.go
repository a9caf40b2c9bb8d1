package sandbox

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestARestartDoesNotHideALostPod(t *testing.T) {
	lostItsPod := func(o *observed) {
		o.sandbox.Status.Conditions = []metav1.Condition{
			{Type: agentsv1.SandboxConditionReady.String()},
			{Type: agentsv1.SandboxConditionStateLost.String(), Status: metav1.ConditionTrue, Reason: agentsv1.SandboxReasonPodLost, LastTransitionTime: metav1.NewTime(epoch)},
		}
	}
	for _, tc := range []struct {
		reason string
		after  time.Duration
		want   string
	}{
		{paddockv1.StateLostReasonRestarted, time.Second, "StateLost=PodLost"},
		{paddockv1.StateLostReasonRestarted, time.Hour, "StateLost=ProcessesRestarted"},
		{paddockv1.StateLostReasonSandboxLost, time.Second, "StateLost=SandboxLost"},
	} {
		lost := corev1.PodCondition{Type: paddockv1.PodStateLost, Status: corev1.ConditionTrue, Reason: tc.reason, LastTransitionTime: metav1.NewTime(epoch.Add(tc.after))}
		if got := outcomeOf(situation(running, held, lostItsPod, podHas(lost), later(tc.after))).True; got != tc.want {
			t.Errorf("%s after %s: got %s, want %s", tc.reason, tc.after, got, tc.want)
		}
	}
}

func TestARestoreThatFailsLateKeepsItsSnapshotWhenItsPodIsDeleted(t *testing.T) {
	o := situation(pending, snapshotOf("earlier", yes), running, fromP, reconciled,
		endedAs(corev1.PodFailed, paddockv1.PodReasonRestoreFailed, ""), reconciled, noPod)
	p := decide(o)
	if p.settles(o) || len(p.create) != 1 || !startedFrom(p.create[0].(*corev1.Pod), "p") {
		t.Errorf("the next Pod does not start from the snapshot: %+v", p)
	}
	if p.loss == nil {
		t.Error("the loss of what the Pod did before it failed is not reported")
	}
}
