package egress

import (
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

func TestRulesYieldToAnotherEgressPolicy(t *testing.T) {
	c := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(&networkingv1.NetworkPolicy{
		Namespace: "team", Name: "lockdown",
		Spec: networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}},
	}).Build()
	sb := &agentsv1.Sandbox{Namespace: "team", Name: "box"}
	if err := Isolate(t.Context(), c, sb); err != nil || len(sb.Spec.PodTemplate.ObjectMeta.Labels) > 0 {
		t.Errorf("isolating gave %v and labels %v", err, sb.Spec.PodTemplate.ObjectMeta.Labels)
	}
	if err := Apply(t.Context(), c, sb, Rules{Allow: []string{"203.0.113.1"}}); err == nil {
		t.Error("the rules were applied")
	}
}

func TestAPolicyGoesOnlyWhenOldAndUnused(t *testing.T) {
	const hash = "abc"
	var blueprint agentsv1.SandboxBlueprint
	blueprint.PodTemplate.ObjectMeta.Labels = map[string]string{Label: hash}
	sandbox := &agentsv1.Sandbox{Namespace: "team", Name: "user", Spec: agentsv1.SandboxSpec{SandboxBlueprint: blueprint}}
	template := &extv1.SandboxTemplate{Namespace: "team", Name: "user", Spec: extv1.SandboxTemplateSpec{SandboxBlueprint: blueprint}}
	snapshot := &paddockv1.SandboxSnapshot{Namespace: "team", Name: "user"}
	snapshot.Spec.Source = &paddockv1.SnapshotSource{Origin: &paddockv1.SnapshotOrigin{Blueprint: blueprint}}
	for name, test := range map[string]struct {
		age   time.Duration
		users []client.Object
		kept  bool
	}{
		"just asked for": {kept: true},
		"a sandbox":      {age: time.Hour, users: []client.Object{sandbox}, kept: true},
		"a template":     {age: time.Hour, users: []client.Object{template}, kept: true},
		"a snapshot":     {age: time.Hour, users: []client.Object{snapshot}, kept: true},
		"unused":         {age: time.Hour},
	} {
		policy := &networkingv1.NetworkPolicy{
			Namespace: "team", Name: "policy", Labels: map[string]string{Label: hash},
			Annotations: map[string]string{wantedAnnotation: time.Now().Add(-test.age).Format(time.RFC3339)},
		}
		builder := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(append(test.users, policy)...)
		for _, kind := range []client.Object{sandbox, template, snapshot} {
			builder.WithIndex(kind, usersIndex, func(obj client.Object) []string { return []string{hashUsedBy(obj)} })
		}
		c := builder.Build()
		result, err := collector{c}.Reconcile(t.Context(), policy)
		kept := c.Get(t.Context(), client.ObjectKeyFromObject(policy), policy) == nil
		if err != nil || kept != test.kept || (result.RequeueAfter > 0) != kept {
			t.Errorf("%s: kept is %t, with %+v, %v", name, kept, result, err)
		}
	}
}
