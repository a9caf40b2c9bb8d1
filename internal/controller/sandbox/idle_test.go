package sandbox

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestDecideIdle(t *testing.T) {
	now := time.Unix(1e9, 0)
	since := func(kind agentsv1.ConditionType, ago time.Duration) metav1.Condition {
		return metav1.Condition{Type: kind.String(), Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-ago))}
	}
	limit := func(text string) func(*agentsv1.Sandbox) {
		return func(sb *agentsv1.Sandbox) { sb.Annotations[paddockv1.PauseWhenIdleAnnotation] = text }
	}
	for name, c := range map[string]struct {
		change func(*agentsv1.Sandbox)
		pause  bool
		wake   time.Duration
	}{
		"ready for long enough": {change: limit("10m"), pause: true},
		"not yet":               {change: limit("90m"), wake: 30*time.Minute + time.Second},
		"not a duration":        {change: limit("soon")},
		"negative":              {change: limit("-1s")},
		"starting":              {change: func(sb *agentsv1.Sandbox) { sb.Status.Conditions[0].Status = metav1.ConditionFalse }},
		"on a kubelet":          {change: func(sb *agentsv1.Sandbox) { sb.Status.PodUID = "" }},
		"still loading pages":   {change: func(sb *agentsv1.Sandbox) { paddockv1.SetPendingSnapshot(sb, "s") }},
		"being deleted":         {change: func(sb *agentsv1.Sandbox) { sb.DeletionTimestamp = &metav1.Time{Time: now} }},
		"a pause has just failed": {wake: time.Minute, change: func(sb *agentsv1.Sandbox) {
			sb.Status.Conditions = append(sb.Status.Conditions, since(agentsv1.SandboxConditionPauseFailed, time.Second))
		}},
	} {
		sb := &agentsv1.Sandbox{Name: "s", Annotations: map[string]string{paddockv1.PauseWhenIdleAnnotation: "1m"}}
		sb.Status.PodUID, sb.Status.Conditions = "pod", []metav1.Condition{since(agentsv1.SandboxConditionReady, time.Hour)}
		c.change(sb)
		if paused, wake := decideIdle(sb, now); (paused != nil) != c.pause || wake != c.wake {
			t.Errorf("%s: got pause %t and wake %s, want %t and %s", name, paused != nil, wake, c.pause, c.wake)
		}
	}
}
