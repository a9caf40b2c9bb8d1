package lease

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestDecide(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	type state struct {
		paused bool
		left   time.Duration // Zero means no shutdownTime.
	}
	for name, test := range map[string]struct {
		lease, pauses string
		starting      bool
		is            state
		want          *state
		wake          time.Duration
	}{
		"no lease":                          {is: state{true, time.Minute}},
		"a lease that is no duration":       {lease: "soon"},
		"running within its lease":          {lease: "5m", is: state{false, time.Minute}},
		"expiry is the Sandbox's own":       {lease: "5m", is: state{false, -time.Minute}},
		"a pause stops the clock":           {lease: "5m", is: state{true, -time.Minute}, want: &state{true, 0}},
		"paused":                            {lease: "5m", pauses: "true", is: state{true, 0}},
		"a resume starts the clock":         {lease: "5m", want: &state{false, 5 * time.Minute}},
		"waiting to pause":                  {pauses: "true", is: state{false, time.Minute}, wake: time.Minute},
		"pause at expiry":                   {pauses: "true", is: state{false, -time.Second}, want: &state{true, 0}},
		"a start finishes before the pause": {pauses: "true", starting: true, is: state{false, -time.Second}},
		"nothing to wait for":               {pauses: "true"},
	} {
		t.Run(name, func(t *testing.T) {
			sb := &agentsv1.Sandbox{Name: "box", Annotations: map[string]string{
				paddockv1.LeaseAnnotation: test.lease, paddockv1.PauseAtExpiryAnnotation: test.pauses,
			}}
			if !test.starting {
				sb.Status = agentsv1.SandboxStatus{PodUID: "pod", Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}}
			}
			if test.is.paused {
				sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
			}
			if test.is.left != 0 {
				sb.Spec.ShutdownTime = &metav1.Time{Time: now.Add(test.is.left)}
			}
			next, wake := decide(sb, now)
			if wake != test.wake || (next == nil) != (test.want == nil) {
				t.Fatalf("got %+v and a wake in %s, want %+v and %s", next, wake, test.want, test.wake)
			}
			if next == nil {
				return
			}
			got := state{paused: next.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended}
			if next.Spec.ShutdownTime != nil {
				got.left = next.Spec.ShutdownTime.Sub(now)
			}
			if got != *test.want || PausedByExpiry(next) != (got.paused && !test.is.paused) {
				t.Errorf("got %+v with annotations %v, want %+v", got, next.Annotations, *test.want)
			}
			if again, _ := decide(next, now); again != nil {
				t.Errorf("a second look changes it again, to %+v", again)
			}
		})
	}
}
