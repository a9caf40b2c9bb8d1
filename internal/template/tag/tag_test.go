package tag

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

func TestKeepConfinement(t *testing.T) {
	type spec = extv1.SandboxTemplateSpec
	standard, shut := spec{}, spec{NetworkPolicy: &extv1.NetworkPolicySpec{}}
	unmanaged := spec{NetworkPolicyManagement: extv1.NetworkPolicyManagementUnmanaged}
	labelled := unmanaged
	labelled.PodTemplate.ObjectMeta.Labels = map[string]string{"net": "off"}
	for name, test := range map[string]struct {
		old, built, want spec
		refused          bool
	}{
		"the tag's rules stay":    {old: shut, built: unmanaged, want: shut},
		"its Pod labels stay":     {old: labelled, built: unmanaged, want: labelled},
		"a parent's rules arrive": {old: unmanaged, built: shut, want: shut},
		"both have the same":      {old: shut, built: shut, want: shut},
		"the parent's are wider":  {old: shut, built: standard, refused: true},
		"the tag's are wider":     {old: standard, built: shut, refused: true},
	} {
		tag := &extv1.SandboxTemplate{Spec: test.built}
		err := keepConfinement(tag, &extv1.SandboxTemplate{Spec: test.old})
		if diff := cmp.Diff(test.want, tag.Spec, cmpopts.EquateEmpty()); (err != nil) != test.refused || err == nil && diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestEveryTagHasAValidNameOfItsOwn(t *testing.T) {
	refs := rapid.Custom(func(t *rapid.T) Ref {
		return Ref{
			rapid.StringMatching(`a([a_-]{0,61}a)?`).Draw(t, "name"),
			rapid.StringMatching(`default|[aA]([a._-]{0,61}a)?`).Draw(t, "tag"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := refs.Draw(t, "a"), refs.Draw(t, "b")
		if faults := validation.IsDNS1123Subdomain(a.ObjectName()); len(faults) > 0 {
			t.Fatal(faults)
		}
		if (a == b) != (a.ObjectName() == b.ObjectName()) {
			t.Fatalf("named %s and %s", a.ObjectName(), b.ObjectName())
		}
	})
}
