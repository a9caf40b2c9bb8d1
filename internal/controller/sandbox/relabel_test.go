package sandbox

import (
	"testing"
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

func TestOnlyLeavingAPoolWaits(t *testing.T) {
	in := func(pool string, generation int64) *agentsv1.Sandbox {
		return &agentsv1.Sandbox{Generation: generation, Labels: map[string]string{agentsv1.SandboxWarmPoolLabel: pool}}
	}
	for name, tc := range map[string]struct {
		before, after *agentsv1.Sandbox
		want          bool
	}{
		"claimed":                    {in("p", 1), in("", 1), true},
		"claimed with a new spec":    {in("p", 1), in("", 2), false},
		"still a member":             {in("p", 1), in("p", 1), false},
		"changed after it was taken": {in("", 1), in("", 1), false},
	} {
		if got := onlyLeftPool(tc.before, tc.after); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRelabellingIsSpacedOutAndBounded(t *testing.T) {
	for previous, want := range map[time.Duration]time.Duration{
		-time.Hour:      relabelGap,
		3 * relabelGap:  4 * relabelGap,
		maxRelabelDelay: maxRelabelDelay,
	} {
		if got := relabelDelay(previous); got != want {
			t.Errorf("after one due in %v: got %v, want %v", previous, got, want)
		}
	}
}
