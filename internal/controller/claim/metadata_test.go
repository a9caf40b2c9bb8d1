package claim

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

type pairs = map[string]string

func TestCheckMetadata(t *testing.T) {
	for key, allowed := range map[string]struct{ label, annotation bool }{
		"sandbox.users.io/a":           {true, true},
		"team.sandbox.users.io/a":      {true, true},
		"notsandbox.users.io/a":        {false, true},
		"sandbox.users.io":             {false, true},
		"app":                          {false, true},
		"not a key":                    {},
		"Paddock.dev/snapshot":         {},
		"paddock.dev/snapshot":         {},
		"x.paddock.dev/a":              {},
		"agents.x-k8s.io/a":            {},
		"pod-security.k8s.io/a":        {},
		"app.kubernetes.io/name":       {},
		"notkubernetes.io/a":           {false, true},
		"extensions.agents.x-k8s.io/a": {},
		"cluster-autoscaler.kubernetes.io/safe-to-evict": {false, true},
	} {
		domains := []string{DefaultLabelDomain, "dev"}
		if why := checkMetadata(agentsv1.PodMetadata{Labels: pairs{key: "v"}}, domains); (why == nil) != allowed.label {
			t.Errorf("label %q: got %v, want allowed: %v", key, why, allowed.label)
		}
		if why := checkMetadata(agentsv1.PodMetadata{Annotations: pairs{key: "v"}}, domains); (why == nil) != allowed.annotation {
			t.Errorf("annotation %q: got %v, want allowed: %v", key, why, allowed.annotation)
		}
	}
	if checkMetadata(agentsv1.PodMetadata{Labels: pairs{"sandbox.users.io/a": "not a value"}}, []string{DefaultLabelDomain}) == nil {
		t.Error("a label with an invalid value is allowed")
	}
}

func TestAdoptionRewritesTheMember(t *testing.T) {
	c, m := testClaim(), member("m")
	c.Labels = pairs{agentsv1.CreatedByLabel: "go-client", "other": "x"}
	sb, _ := bind(c, m, testTemplate())
	want := metav1.ObjectMeta{
		Name: "m",
		Labels: pairs{
			"agents.x-k8s.io/claim-uid": "claim-uid", "agents.x-k8s.io/created-by": "go-client",
			"agents.x-k8s.io/launch-type": "warm", "agents.x-k8s.io/sandbox-template-ref-hash": kube.NameHash("t"),
		},
		Annotations: pairs{"agents.x-k8s.io/claim-name": "c", "agents.x-k8s.io/sandbox-template-ref": "t"},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: "extensions.agents.x-k8s.io/v1beta1", Kind: "SandboxClaim", Name: "c", UID: "claim-uid",
			Controller: new(true), BlockOwnerDeletion: new(true),
		}},
	}
	if diff := cmp.Diff(want, sb.ObjectMeta) + cmp.Diff(agentsv1.PodMetadata{}, sb.Spec.PodTemplate.ObjectMeta); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(member("m"), m); diff != "" {
		t.Errorf("the cache's copy was changed:\n%s", diff)
	}
}

func TestPodAnnotations(t *testing.T) {
	const snapshot = "paddock.dev/snapshot"
	for name, tc := range map[string]struct {
		pod, template, claim pairs
		templateGone         bool
		want                 pairs // nil for a clash
	}{
		"both":                   {template: pairs{"a": "1"}, claim: pairs{"b": "2"}, want: pairs{"a": "1", "b": "2"}},
		"the same value":         {template: pairs{"a": "1"}, claim: pairs{"a": "1"}, want: pairs{"a": "1"}},
		"a clash":                {template: pairs{"a": "1"}, claim: pairs{"a": "2"}},
		"edits and removals":     {pod: pairs{"a": "1", "b": "1"}, claim: pairs{"a": "2"}, want: pairs{"a": "2"}},
		"its own snapshot stays": {pod: pairs{snapshot: "old"}, template: pairs{snapshot: "new"}, want: pairs{snapshot: "old"}},
		"no snapshot is added":   {template: pairs{snapshot: "new"}, want: pairs{}},
		"the template is gone":   {pod: pairs{"a": "1"}, claim: pairs{"b": "2"}, templateGone: true, want: pairs{"a": "1", "b": "2"}},
	} {
		c, sb, origin := testClaim(), claimed("s"), testTemplate()
		c.Spec.AdditionalPodMetadata.Annotations = tc.claim
		sb.Spec.PodTemplate.ObjectMeta.Annotations, origin.Spec.PodTemplate.ObjectMeta.Annotations = tc.pod, tc.template
		if tc.templateGone {
			origin = nil
		}
		var got pairs
		if bound, why := bind(c, sb, origin); why == nil {
			got = bound.Spec.PodTemplate.ObjectMeta.Annotations
		} else if why.reason != agentsv1.SandboxReasonReconcilerError {
			t.Errorf("%s: the reason is %s", name, why.reason)
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
