package claim

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

type sandboxes = []*agentsv1.Sandbox

func testView() view {
	return view{claim: testClaim(), pool: testPool(), template: testTemplate(), origin: testTemplate(), labelDomains: []string{DefaultLabelDomain}, now: now}
}

func TestDecide(t *testing.T) {
	type outcome struct {
		Do      []string
		Reason  string
		Sandbox string
		Wake    time.Duration
	}
	do := func(steps ...string) []string { return steps }
	// has gives the claim a Sandbox that its status and annotation already name.
	has := func(v *view, traits ...trait) {
		v.sandbox = claimed("s", traits...)
		v.claim.Status = statusOf(*v, v.sandbox, nil)
		v.claim.Annotations = map[string]string{extv1.AssignedSandboxNameAnnotation: "s"}
	}
	life := func(v *view, shutdownIn time.Duration, ttl *int32, policy extv1.ShutdownPolicy) {
		v.claim.Spec.Lifecycle = &extv1.Lifecycle{ShutdownTime: new(metav1.NewTime(now.Add(shutdownIn))), TTLSecondsAfterFinished: ttl, ShutdownPolicy: policy}
	}
	label := func(v *view, key string) { v.claim.Spec.AdditionalPodMetadata.Labels = map[string]string{key: "x"} }
	const up = "DependenciesReady"

	for name, tc := range map[string]struct {
		given func(*view)
		want  outcome
	}{
		"no pool":                {func(v *view) { v.pool = nil }, outcome{Reason: "WarmPoolNotFound"}},
		"no template":            {func(v *view) { v.template = nil }, outcome{Reason: "TemplateNotFound"}},
		"a Ready member":         {func(v *view) { v.member = member("m", ready) }, outcome{do("adopt"), up, "m", 0}},
		"a member with an IP":    {func(v *view) { v.member = member("m", addressed) }, outcome{do("adopt"), "SandboxNotReady", "m", 0}},
		"a starting member":      {func(v *view) { v.member, v.waited = member("m"), time.Second }, outcome{do("await"), "SandboxMissing", "", time.Second}},
		"a member that is slow":  {func(v *view) { v.member, v.waited = member("m"), memberTimeout }, outcome{do("create"), "SandboxNotReady", "c", 0}},
		"an empty pool":          {func(*view) {}, outcome{do("create"), "SandboxNotReady", "c", 0}},
		"bad metadata":           {func(v *view) { v.member = member("m", ready); label(v, "app") }, outcome{Reason: "InvalidMetadata"}},
		"env that is refused":    {func(v *view) { v.claim.Spec.Env = []extv1.EnvVar{{Name: "A"}} }, outcome{Reason: "EnvVarsInjectionRejected"}},
		"at rest":                {func(v *view) { has(v, ready) }, outcome{nil, up, "s", 0}},
		"pool and template gone": {func(v *view) { has(v, ready); v.pool, v.template, v.origin = nil, nil, nil }, outcome{nil, up, "s", 0}},
		"suspended":              {func(v *view) { has(v, condition("Ready", "SandboxSuspended", "False")) }, outcome{nil, "SandboxSuspended", "s", 0}},
		"Sandbox being deleted":  {func(v *view) { has(v, ready); v.sandbox.DeletionTimestamp = new(metav1.NewTime(now)) }, outcome{nil, "SandboxMissing", "s", 0}},
		"Sandbox deleted":        {func(v *view) { has(v, ready); v.sandbox, v.member = nil, member("m", ready) }, outcome{do("adopt"), up, "m", 0}},
		"metadata edited":        {func(v *view) { has(v, ready); label(v, "sandbox.users.io/a") }, outcome{do("update"), up, "s", 0}},
		"metadata edited badly":  {func(v *view) { has(v, ready); label(v, "app") }, outcome{nil, "InvalidMetadata", "s", 0}},
		"annotation can wait":    {func(v *view) { has(v, ready); v.claim.Annotations = nil }, outcome{nil, up, "s", annotateAfter}},
		"annotation is due":      {func(v *view) { has(v, ready); v.claim.Annotations, v.waited = nil, annotateAfter }, outcome{do("annotate"), up, "s", 0}},
		"surplus":                {func(v *view) { has(v, ready); v.surplus = sandboxes{claimed("x")} }, outcome{do("remove x"), up, "s", 0}},
		"surplus, none named":    {func(v *view) { v.sandbox, v.surplus = claimed("s", ready), sandboxes{claimed("x")} }, outcome{nil, up, "s", 0}},

		"lease left":        {func(v *view) { has(v, ready); life(v, time.Hour, new(int32(0)), "Retain") }, outcome{nil, up, "s", time.Hour}},
		"born expired":      {func(v *view) { v.member = member("m", ready); life(v, 0, nil, "Retain") }, outcome{Reason: "ClaimExpired"}},
		"expired, Retain":   {func(v *view) { has(v, ready); life(v, 0, nil, "Retain") }, outcome{do("remove s"), "ClaimExpired", "s", 0}},
		"expired, Delete":   {func(v *view) { has(v, ready); life(v, 0, nil, "Delete") }, outcome{do("remove s", "remove claim"), "ClaimExpired", "s", 0}},
		"expired, in front": {func(v *view) { has(v); life(v, 0, nil, "DeleteForeground") }, outcome{do("remove s", "remove claim", "foreground"), "ClaimExpired", "s", 0}},
		"TTL ends first":    {func(v *view) { has(v, finished); life(v, time.Hour, new(int32(90)), "Retain") }, outcome{nil, "PodSucceeded", "s", 30 * time.Second}},
		"lease ends first":  {func(v *view) { has(v, finished); life(v, time.Second, new(int32(90)), "Retain") }, outcome{nil, "PodSucceeded", "s", time.Second}},
		"TTL over":          {func(v *view) { has(v, finished); life(v, time.Hour, new(int32(60)), "Retain") }, outcome{do("remove s"), "ClaimExpired", "s", 0}},
		"TTL stays over":    {func(v *view) { has(v, finished); life(v, time.Hour, new(int32(60)), "Retain"); v.sandbox = nil }, outcome{Reason: "ClaimExpired"}},
		"a new Sandbox runs": {func(v *view) {
			has(v, finished)
			life(v, time.Hour, new(int32(60)), "Retain")
			v.sandbox = claimed("s", ready)
		}, outcome{nil, up, "s", time.Hour}},
	} {
		t.Run(name, func(t *testing.T) {
			v := testView()
			tc.given(&v)
			p := decide(v)
			readiness := meta.FindStatusCondition(p.status.Conditions, conditionReady)
			if diff := cmp.Diff(tc.want, outcome{steps(p), readiness.Reason, p.status.SandboxStatus.Name, p.wake}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			for _, c := range p.status.Conditions {
				if c.ObservedGeneration != v.claim.Generation {
					t.Errorf("%s is at generation %d, want the claim's", c.Type, c.ObservedGeneration)
				}
			}
		})
	}
}

func steps(p plan) (all []string) {
	add := func(step string, planned bool) {
		if planned {
			all = append(all, step)
		}
	}
	add("adopt", p.adopt != nil)
	add("create", p.create != nil)
	add("update", p.update != nil)
	add("annotate", p.annotate)
	add("await", p.awaitMember)
	for _, sb := range p.remove {
		all = append(all, "remove "+sb.Name)
	}
	add("remove claim", p.removeClaim)
	add("foreground", p.foreground)
	return all
}

func TestBestFirst(t *testing.T) {
	young := func(sb *agentsv1.Sandbox) { sb.CreationTimestamp = metav1.NewTime(now) }
	want := sandboxes{member("d", ready), member("c", ready, young), member("b", addressed), member("a")}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, bestFirst); !slices.Equal(got, want) {
		t.Errorf("the order is %s %s %s %s, want d c b a", got[0].Name, got[1].Name, got[2].Name, got[3].Name)
	}
}

func TestOutcome(t *testing.T) {
	starting := condition(conditionReady, "DependenciesNotReady", "False")
	for name, tc := range map[string]struct {
		sandbox  *agentsv1.Sandbox
		why      *refusal
		ready    bool
		obstacle string
	}{
		"waiting for a member": {},
		"starting":             {sandbox: claimed("s", starting)},
		"ready":                {sandbox: claimed("s", ready), ready: true},
		"stalled":              {sandbox: claimed("s", starting, condition(conditionStalled, "ErrImagePull", "True")), obstacle: "ErrImagePull"},
		"ended":                {sandbox: claimed("s", finished), obstacle: "PodSucceeded"},
		"refused":              {why: &refusal{reason: "WarmPoolNotFound"}, obstacle: "WarmPoolNotFound"},
	} {
		v := testView()
		v.claim.Status = statusOf(v, tc.sandbox, tc.why)
		isReady, obstacle := v.claim.Outcome()
		if isReady != tc.ready || (obstacle == nil) != (tc.obstacle == "") || obstacle != nil && obstacle.Reason != tc.obstacle {
			t.Errorf("%s: got %v and %v, want %v and %q", name, isReady, obstacle, tc.ready, tc.obstacle)
		}
		v.claim.Generation++
		if isReady, obstacle := v.claim.Outcome(); isReady || obstacle != nil {
			t.Errorf("%s: the status of an earlier generation counts", name)
		}
	}
}
