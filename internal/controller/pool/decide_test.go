package pool

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

type members = []*agentsv1.Sandbox

func TestDecide(t *testing.T) {
	type outcome struct {
		Create int
		Remove []string
		Retry  bool
		Wake   time.Duration
		Reason string
	}
	const scaling, full, failed = extv1.PoolReasonScaling, extv1.PoolReasonFull, extv1.PoolReasonMemberFailed
	one, impatient := testPool(1, onReplenish), testPool(1, onReplenish)
	impatient.Spec.ReadinessGracePeriodSeconds = new(int32(30))
	later := now.Add(7 * time.Second)

	for name, tc := range map[string]struct {
		view view
		want outcome
	}{
		"empty":                     {view{pool: testPool(3, onReplenish)}, outcome{Create: 3, Reason: scaling}},
		"large, a batch at a time":  {view{pool: testPool(1000, onReplenish)}, outcome{Create: batch, Reason: scaling}},
		"size zero":                 {view{pool: testPool(0, onReplenish)}, outcome{Reason: full}},
		"full":                      {view{pool: one, members: members{member("a", time.Hour, ready)}}, outcome{Reason: full}},
		"terminating members count": {view{pool: testPool(3, onReplenish), leaving: 2}, outcome{Create: 1, Reason: scaling}},
		"scale-down takes the unready, then the newest": {
			view{pool: one, members: members{member("old", time.Hour, ready), member("new", 0, ready), member("unready", time.Hour, gated)}},
			outcome{Remove: []string{"unready", "new"}, Reason: scaling},
		},
		"starting":               {view{pool: one, members: members{member("a", time.Minute)}}, outcome{Wake: 4 * time.Minute, Reason: scaling}},
		"unready past its grace": {view{pool: impatient, members: members{member("a", 30*time.Second)}}, outcome{Remove: []string{"a"}, Retry: true, Reason: scaling}},
		"grace runs from scheduling": {
			view{pool: impatient, members: members{member("a", time.Hour, condition("PodScheduled", "True", "PodScheduled", 10*time.Second))}},
			outcome{Wake: 20 * time.Second, Reason: scaling},
		},
		"without its network policy": {
			view{pool: one, members: members{member("a", 0, ready, condition(agentsv1.SandboxConditionNetworkPolicyMissing, "True", "NetworkPolicyMissing", 0))}},
			outcome{Remove: []string{"a"}, Retry: true, Reason: scaling},
		},
		"unschedulable stays":         {view{pool: one, members: members{member("a", time.Hour, unschedulable)}}, outcome{Reason: scaling}},
		"stalled has its grace":       {view{pool: one, members: members{member("a", 0, stalled)}}, outcome{Wake: 5 * time.Minute, Reason: failed}},
		"ended":                       {view{pool: one, members: members{member("a", 0, finished)}}, outcome{Remove: []string{"a"}, Retry: true, Reason: scaling}},
		"ended during backoff":        {view{pool: one, members: members{member("a", 0, finished)}, retryAt: later}, outcome{Wake: 7 * time.Second, Reason: failed}},
		"ended, template since fixed": {view{pool: one, members: members{member("a", 0, finished, stale)}, retryAt: later}, outcome{Remove: []string{"a"}, Reason: scaling}},
		"OnReplenish keeps the stale": {view{pool: one, members: members{member("a", 0, ready, stale)}}, outcome{Reason: full}},
		"Recreate removes the stale before it creates": {
			view{pool: testPool(2, recreate), members: members{member("a", 0, ready, stale), member("b", 0, ready)}},
			outcome{Remove: []string{"a"}, Reason: scaling},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tc.view.template, tc.view.now = testTemplate(), now
			p := decide(tc.view)
			got := outcome{p.create, namesOf(p.remove), p.retry, p.wake, statusOf(tc.view, p, nil).Conditions[0].Reason}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestWithoutTemplateOnlyShrinks(t *testing.T) {
	v := view{pool: testPool(3, recreate), members: members{member("a", 0, finished), member("b", 0, ready)}, now: now}
	p := decide(v)
	if reason := statusOf(v, p, nil).Conditions[0].Reason; p.create != 0 || len(p.remove) != 0 || reason != extv1.ReasonTemplateNotFound {
		t.Errorf("got %+v and reason %s, want nothing done and TemplateNotFound", p, reason)
	}
	v.pool = testPool(1, recreate)
	if got := namesOf(decide(v).remove); !slices.Equal(got, []string{"a"}) {
		t.Errorf("removes %v, want a", got)
	}
}

func TestStatus(t *testing.T) {
	v := view{pool: testPool(3, onReplenish), template: testTemplate(), members: members{member("a", 0, ready), member("b", 0)}, leaving: 1, now: now}
	v.pool.Generation = 4
	want := extv1.SandboxWarmPoolStatus{
		Replicas: 2, ReadyReplicas: 1, ObservedGeneration: 4, Selector: "agents.x-k8s.io/warm-pool-sandbox=f50c43ef",
		Conditions: []metav1.Condition{{
			Type: "Ready", Status: "False", Reason: "CreateFailed", Message: "over quota", ObservedGeneration: 4, LastTransitionTime: metav1.NewTime(now),
		}},
	}
	if diff := cmp.Diff(want, statusOf(v, plan{}, errors.New("over quota"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOffers(t *testing.T) {
	all := members{
		member("ready", 0, ready), member("starting", 0), member("stale", 0, ready, stale), member("ended", 0, finished), member("stalled", 0, stalled),
		member("terminating", 0, ready, func(sb *agentsv1.Sandbox) { sb.DeletionTimestamp = new(metav1.NewTime(now)) }),
		member("suspending", 0, ready, func(sb *agentsv1.Sandbox) { sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended }),
	}
	for strategy, want := range map[extv1.SandboxWarmPoolUpdateStrategyType][]string{
		onReplenish: {"ready", "starting", "stale"},
		recreate:    {"ready", "starting"},
	} {
		if got := namesOf(Offers(testPool(7, strategy), testTemplate(), all)); !slices.Equal(got, want) {
			t.Errorf("%s offers %v, want %v", strategy, got, want)
		}
	}
}

func TestRefillYieldsToClaimsButNotForEver(t *testing.T) {
	var m memory
	if wait := m.yield(1000, now); wait != 0 {
		t.Errorf("a pool that nobody claims from waits %v", wait)
	}
	const gap = 10 * time.Millisecond
	at := now
	for size := 999; at.Before(now.Add(2 * maxYield)); size, at = size-1, at.Add(gap) {
		if got, want := m.yield(size, at), max(0, min(quietPeriod, now.Add(maxYield).Sub(at))); got != want {
			t.Fatalf("%v into a stream of claims it waits %v, want %v", at.Sub(now), got, want)
		}
	}
	if wait := m.yield(1, at.Add(quietPeriod)); wait != quietPeriod {
		t.Errorf("it waits %v for a new burst, want %v", wait, quietPeriod)
	}
	if wait := m.yield(1, at.Add(2*quietPeriod)); wait != 0 {
		t.Errorf("it waits %v after the burst", wait)
	}
}

func TestBackoff(t *testing.T) {
	var m memory
	at := now
	for _, want := range []float64{5, 10, 20, 40, 80, 160, 300, 300} {
		if m.retried(at); m.retryAt().Sub(at).Seconds() != want {
			t.Fatalf("backs off %v, want %v s", m.retryAt().Sub(at), want)
		}
		at = m.retryAt()
	}
	if m.retried(at.Add(time.Hour)); m.backoff != firstBackoff {
		t.Errorf("backs off %v after an hour without failure, want %v", m.backoff, firstBackoff)
	}
}
