package migrate

import (
	"maps"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestMigratingForksAndDiskOnlyPauses(t *testing.T) {
	created := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		end        time.Duration
		had, gains labels.Set
	}{
		"a fork":             {time.Hour, labels.Set{forkAnnotation: "f"}, labels.Set{paddockv1.FromSnapshotAnnotation: "f", paddockv1.LeaseAnnotation: "1h0m0s"}},
		"a fork of E2B's":    {time.Hour, labels.Set{forkAnnotation: "f", paddockv1.LeaseAnnotation: "5m"}, labels.Set{paddockv1.FromSnapshotAnnotation: "f"}},
		"a fork with no end": {0, labels.Set{forkAnnotation: "f"}, labels.Set{paddockv1.FromSnapshotAnnotation: "f"}},
		"a time to live":     {time.Hour, labels.Set{}, nil},
		"paused to disk": {
			0, labels.Set{expiryPauseAnnotation: "p", paddockv1.PendingSnapshotAnnotation: "p", paddockv1.E2BDiskOnlyAnnotation: "true"},
			labels.Set{paddockv1.EndProcessesAnnotation: "p"},
		},
	} {
		sb := &agentsv1.Sandbox{CreationTimestamp: metav1.NewTime(created), Annotations: maps.Clone(tc.had)}
		sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
		if tc.end > 0 {
			sb.Spec.Lifecycle = agentsv1.DeleteAt(created.Add(tc.end))
		}
		migrateSandbox(sb)
		if want := labels.Merge(tc.had, tc.gains); !maps.Equal(sb.Annotations, want) {
			t.Errorf("%s: got %v, want %v", name, sb.Annotations, want)
		}
		if expires := paddockv1.ExpiresAt(sb) != nil; expires != (name == "a time to live") {
			t.Errorf("%s: whether it expires while paused is %v", name, expires)
		}
	}
}
