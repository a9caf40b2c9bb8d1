package migrate

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestMigrateDrain(t *testing.T) {
	at := metav1.NewTime(time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC))
	for name, tc := range map[string]struct {
		annotations map[string]string
		want        agentsv1.SandboxStatus
	}{
		"paused": {
			map[string]string{drainAnnotation: `{"node":"n","at":"2027-01-02T03:04:05Z","pause":"p","why":"no other node"}`, evictionAnnotation: "(done)"},
			agentsv1.SandboxStatus{
				Drain:    &agentsv1.SandboxDrain{NodeName: "n", Time: at, Operation: agentsv1.OperationPause, Snapshot: "p", Reason: "no other node"},
				Eviction: &agentsv1.SandboxEviction{Released: true},
			},
		},
		"moving": {
			map[string]string{drainAnnotation: `{"node":"n","at":"2027-01-02T03:04:05Z"}`, evictionAnnotation: "n", paddockv1.PendingSnapshotAnnotation: "m"},
			agentsv1.SandboxStatus{
				Drain:    &agentsv1.SandboxDrain{NodeName: "n", Time: at, Operation: agentsv1.OperationMove, Snapshot: "m"},
				Eviction: &agentsv1.SandboxEviction{NodeName: "n"},
			},
		},
		"unreadable": {map[string]string{drainAnnotation: "{"}, agentsv1.SandboxStatus{}},
	} {
		sb := &agentsv1.Sandbox{Annotations: tc.annotations}
		migrateDrain(sb)
		if diff := cmp.Diff(tc.want, sb.Status); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
