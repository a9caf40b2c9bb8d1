package v1beta1

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLoss(t *testing.T) {
	at := metav1.NewTime(time.Date(2030, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600)))
	for _, tc := range []struct {
		kind, status, reason, want string
	}{
		{"Ready", "True", "", ""},
		{"StateLost", "False", "PodLost", ""},
		{"StateLost", "True", "PodLost", "lost files and processes at 2030-01-02T03:04:05Z. Why"},
		{"StateLost", "True", "SandboxLost", "lost files and processes at 2030-01-02T03:04:05Z. Why"},
		{"StateLost", "True", "ProcessesRestarted", "lost processes at 2030-01-02T03:04:05Z. Why"},
	} {
		sb := &Sandbox{Generation: 2} // The condition is of an earlier spec.
		sb.Status.Conditions = []metav1.Condition{{
			Type: tc.kind, Status: metav1.ConditionStatus(tc.status), Reason: tc.reason, Message: "Why", LastTransitionTime: at, ObservedGeneration: 1,
		}}
		if got := sb.Loss().String(); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
