package history

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/nodeapi"
)

func TestIsInUse(t *testing.T) {
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	recent, old := now.Add(-time.Hour), now.Add(-48*time.Hour)
	sandbox := func(started time.Time) *agentsv1.Sandbox {
		return &agentsv1.Sandbox{UID: "u", Status: agentsv1.SandboxStatus{
			CheckpointNodes: []string{"latest", "previous", "first"},
			Conditions:      []metav1.Condition{{Type: string(agentsv1.SandboxConditionReady), LastTransitionTime: metav1.NewTime(started)}},
		}}
	}
	for name, test := range map[string]struct {
		sb     *agentsv1.Sandbox
		node   string
		newest time.Time
		want   bool
	}{
		"deleted":                       {nil, "latest", recent, false},
		"replaced by a namesake":        {&agentsv1.Sandbox{UID: "other"}, "latest", recent, false},
		"on its latest node":            {sandbox(old), "latest", old, true},
		"just left, after a long pause": {sandbox(recent), "previous", old, true},
		"left long ago":                 {sandbox(old), "previous", old, false},
		"recent, on an earlier node":    {sandbox(recent), "first", recent, true},
		"old, on an earlier node":       {sandbox(recent), "first", old, false},
	} {
		var h nodeapi.History
		h.UID, h.Newest = "u", test.newest
		if got := isInUse(h, test.node, test.sb, now); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
