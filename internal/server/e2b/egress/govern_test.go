package egress

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

func TestGoverned(t *testing.T) {
	type policies = []networkingv1.NetworkPolicy
	selecting := func(name string, pod labels.Set, directions ...networkingv1.PolicyType) networkingv1.NetworkPolicy {
		return networkingv1.NetworkPolicy{Name: name, Spec: networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: pod}, PolicyTypes: directions}}
	}
	ofTemplate := labels.Set{agentsv1.SandboxTemplateRefHashLabel: kube.NameHash("t")}
	own, admins := selecting("t-network-policy", ofTemplate, confinement.Ingress, confinement.Egress), selecting("admin", ofTemplate, confinement.Egress)
	standard := &extv1.SandboxTemplate{Name: "t"}
	shut := &extv1.SandboxTemplate{Name: "t", Spec: extv1.SandboxTemplateSpec{NetworkPolicy: &extv1.NetworkPolicySpec{}}}
	unmanaged := &extv1.SandboxTemplate{Name: "t", Spec: extv1.SandboxTemplateSpec{NetworkPolicyManagement: extv1.NetworkPolicyManagementUnmanaged}}
	for name, test := range map[string]struct {
		template *extv1.SandboxTemplate
		policies policies
		hasRules bool
		record   *agentsv1.Confinement
		pod      *corev1.Pod
		refusal  string
	}{
		"default rules":                     {template: standard, policies: policies{own}},
		"no policy":                         {template: unmanaged},
		"an ingress policy":                 {template: unmanaged, policies: policies{selecting("admin", nil, confinement.Ingress)}},
		"a template's own rules":            {template: shut, policies: policies{own}, refusal: `SandboxTemplate "t"`},
		"a policy on the template's label":  {template: unmanaged, policies: policies{admins}, refusal: `"admin"`},
		"the same, after earlier rules":     {template: unmanaged, policies: policies{admins}, hasRules: true, refusal: `"admin"`},
		"a policy that outlives a template": {policies: policies{own}, refusal: `"t-network-policy"`},
		"a policy on the Pod's own label": {
			template: unmanaged, policies: policies{selecting("admin", labels.Set{"held": "yes"}, confinement.Egress)},
			pod: &corev1.Pod{Labels: labels.Set{"held": "yes"}}, refusal: `"admin"`,
		},
		"a policy that is missing": {
			template: unmanaged, record: &agentsv1.Confinement{Egress: &agentsv1.Isolation{Policies: []string{"admin"}}}, refusal: "admin",
		},
		"earlier rules, and the template is gone": {hasRules: true},
	} {
		sb := template.NewSandbox(standard)
		if sb.Status.Confinement = test.record; test.hasRules {
			mark(sb, "earlier", "{}")
		}
		view := confinement.View{Policies: test.policies, Templates: map[string]*extv1.SandboxTemplate{"t": test.template}}
		if err := governed(view, sb, test.pod, nil, "new"); (err != nil) != (test.refusal != "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, test.refusal)
		}
	}
}
