package confinement

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

type (
	policies  = []networkingv1.NetworkPolicy
	templates = map[string]*extv1.SandboxTemplate
	rules     = []networkingv1.NetworkPolicyEgressRule
)

func to(cidr string, except ...string) rules {
	return rules{{To: []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{CIDR: cidr, Except: except}}}}}
}

func egressPolicy(name, selector string, allowed rules) networkingv1.NetworkPolicy {
	parsed, err := metav1.ParseToLabelSelector(selector)
	if err != nil {
		panic(err)
	}
	return networkingv1.NetworkPolicy{Name: name, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *parsed, PolicyTypes: []networkingv1.PolicyType{Egress}, Egress: allowed,
	}}
}

func policyOf(t *extv1.SandboxTemplate, allowed rules) networkingv1.NetworkPolicy {
	p := egressPolicy(template.PolicyName(t), agentsv1.SandboxTemplateRefHashLabel+"="+kube.NameHash(t.Name), allowed)
	p.Spec.PolicyTypes = directions
	return p
}

func labelled(pod labels.Set) *agentsv1.Sandbox {
	sb := &agentsv1.Sandbox{Name: "box"}
	sb.Spec.PodTemplate.ObjectMeta.Labels = pod
	return sb
}

func recorded(sb *agentsv1.Sandbox, c agentsv1.Confinement) *agentsv1.Sandbox {
	sb = sb.DeepCopy()
	sb.Status.Confinement = &c
	return sb
}

func snapshotOf(sb *agentsv1.Sandbox) *paddockv1.SandboxSnapshot {
	return &paddockv1.SandboxSnapshot{Name: "snap", Spec: paddockv1.SandboxSnapshotSpec{SandboxName: "source", Source: &paddockv1.SnapshotSource{
		SandboxUID: "source", Confinement: sb.Status.Confinement,
		Origin: &paddockv1.SnapshotOrigin{Labels: sb.Labels, TemplateName: template.NameOf(sb), Blueprint: sb.Spec.SandboxBlueprint},
	}}}
}

func egressBy(names ...string) agentsv1.Confinement {
	return agentsv1.Confinement{Egress: &agentsv1.Isolation{Policies: names}}
}

func bothBy(names ...string) agentsv1.Confinement {
	return agentsv1.Confinement{Ingress: &agentsv1.Isolation{Policies: names}, Egress: &agentsv1.Isolation{Policies: names}}
}

func withInternet(c agentsv1.Confinement) agentsv1.Confinement {
	c.Egress.Internet = true
	return c
}

var (
	internet = to("0.0.0.0/0", "10.0.0.0/8")
	oneHost  = to("203.0.113.1/32")

	shut      = &extv1.SandboxTemplate{Name: "shut", Spec: extv1.SandboxTemplateSpec{NetworkPolicy: &extv1.NetworkPolicySpec{}}}
	standard  = &extv1.SandboxTemplate{Name: "standard"}
	unmanaged = &extv1.SandboxTemplate{Name: "unmanaged", Spec: extv1.SandboxTemplateSpec{NetworkPolicyManagement: extv1.NetworkPolicyManagementUnmanaged}}

	offline       = labelled(labels.Set{"net": "off"})
	offlinePolicy = egressPolicy("deny", "net=off", nil)
)

func TestJudge(t *testing.T) {
	const missing, less = agentsv1.SandboxReasonNetworkPolicyMissing, agentsv1.SandboxReasonLessConfined
	plain, fromShut, fromUnmanaged := labelled(nil), template.NewSandbox(shut), template.NewSandbox(unmanaged)
	denied := recorded(offline, egressBy("deny"))
	chosen := &extv1.SandboxTemplate{Name: "chosen", Spec: extv1.SandboxTemplateSpec{NetworkPolicy: &extv1.NetworkPolicySpec{Egress: internet}}}
	ownRules := labelled(labels.Set{"net": "off"})
	ownRules.Annotations = template.NewSandbox(standard).Annotations
	twin := &extv1.SandboxTemplate{Name: "twin", Spec: chosen.Spec}
	offlineFromTwin := labelled(labels.Set{"net": "off"})
	offlineFromTwin.Annotations = template.NewSandbox(twin).Annotations
	pause, resumed := snapshotOf(denied), recorded(plain, egressBy("deny"))
	pause.Spec.Source.Origin, resumed.UID = nil, pause.Spec.Source.SandboxUID
	for name, test := range map[string]struct {
		view    View
		sandbox *agentsv1.Sandbox
		pod     *corev1.Pod
		snap    *paddockv1.SandboxSnapshot
		want    agentsv1.Confinement
		closed  bool
		refusal string
	}{
		"no policy selects it":  {view: View{Policies: policies{offlinePolicy}}, sandbox: plain},
		"a policy selects it":   {view: View{Policies: policies{offlinePolicy}}, sandbox: offline, want: egressBy("deny")},
		"its policy is deleted": {sandbox: denied, want: egressBy("deny"), closed: true, refusal: missing},
		"its label is dropped": {
			view: View{Policies: policies{offlinePolicy}}, sandbox: recorded(plain, egressBy("deny")),
			want: egressBy("deny"), closed: true, refusal: missing,
		},
		"one of two policies is deleted": {
			view: View{Policies: policies{offlinePolicy}}, sandbox: recorded(offline, egressBy("allow", "deny")), want: egressBy("deny"),
		},
		"another policy is written for it": {
			view: View{Policies: policies{egressPolicy("open", "", internet)}}, sandbox: denied, want: withInternet(egressBy("open")),
		},
		"a public address is excepted": {
			view: View{Policies: policies{egressPolicy("most", "", to("0.0.0.0/0", "203.0.113.0/24"))}}, sandbox: plain, want: egressBy("most"),
		},
		"only its Pod has the label": {
			view: View{Policies: policies{offlinePolicy}}, sandbox: plain, pod: &corev1.Pod{Labels: labels.Set{"net": "off"}}, want: egressBy("deny"),
		},
		"only its Pod has the record": {
			sandbox: plain, pod: &corev1.Pod{Annotations: map[string]string{paddockv1.IsolatedAnnotation: "Egress"}}, want: egressBy(), closed: true,
		},

		"new, and its template's policy is not there": {
			view: View{Templates: templates{"shut": shut}}, sandbox: fromShut, want: bothBy("shut-network-policy"), closed: true, refusal: missing,
		},
		"new, and its template is gone":     {sandbox: fromShut, want: bothBy(), closed: true},
		"new, and its E2B policy is gone":   {sandbox: labelled(labels.Set{paddockv1.EgressRulesLabel: "a"}), want: bothBy(), closed: true},
		"new, from an unmanaged template":   {view: View{Templates: templates{"unmanaged": unmanaged}}, sandbox: fromUnmanaged},
		"its unmanaged template is deleted": {sandbox: recorded(fromUnmanaged, agentsv1.Confinement{})},

		"a copy":                      {view: View{Policies: policies{offlinePolicy}}, sandbox: offline, snap: snapshotOf(denied), want: egressBy("deny")},
		"a copy whose policy is gone": {sandbox: offline, snap: snapshotOf(denied), want: egressBy("deny"), closed: true, refusal: missing},
		"a copy of an open sandbox whose template is gone": {sandbox: fromUnmanaged, snap: snapshotOf(recorded(fromUnmanaged, agentsv1.Confinement{}))},
		"a copy without the label": {
			view: View{Policies: policies{offlinePolicy}}, sandbox: plain, snap: snapshotOf(denied), want: egressBy("deny"), closed: true, refusal: missing,
		},
		"a copy that is selected for lacking the label": {
			view: View{Policies: policies{offlinePolicy, egressPolicy("rest", "!net", internet)}}, sandbox: plain, snap: snapshotOf(denied),
			want: withInternet(egressBy("rest")), refusal: less,
		},
		"a copy that is given another label": {
			view: View{Policies: policies{offlinePolicy, egressPolicy("on", "net=on", internet)}}, sandbox: labelled(labels.Set{"net": "on"}),
			snap: snapshotOf(denied), want: withInternet(egressBy("on")),
		},
		"a copy under a template's default rules": {
			view: View{policies{policyOf(standard, internet)}, templates{"standard": standard}}, sandbox: template.NewSandbox(standard),
			snap: snapshotOf(denied), want: withInternet(bothBy("standard-network-policy")), refusal: less,
		},
		"the same, of a source that had the internet": {
			view: View{policies{policyOf(standard, internet)}, templates{"standard": standard}}, sandbox: template.NewSandbox(standard),
			snap: snapshotOf(recorded(plain, withInternet(egressBy("gone")))), want: withInternet(bothBy("standard-network-policy")),
		},
		"a copy under rules that a template spells out": {
			view: View{policies{policyOf(chosen, internet)}, templates{"chosen": chosen}}, sandbox: template.NewSandbox(chosen),
			snap: snapshotOf(denied), want: withInternet(bothBy("chosen-network-policy")),
		},

		"a copy with rules in place of its template's": {
			view: View{policies{policyOf(standard, internet), offlinePolicy}, templates{"standard": standard}}, sandbox: ownRules,
			snap: snapshotOf(recorded(ownRules, egressBy("deny"))), want: egressBy("deny"),
		},
		"a copy of a pause, under default rules": {
			view: View{policies{policyOf(standard, internet)}, templates{"standard": standard}}, sandbox: template.NewSandbox(standard),
			snap: pause, want: withInternet(bothBy("standard-network-policy")), refusal: less,
		},
		"a copy of a pause, selected for lacking a label": {
			view: View{Policies: policies{egressPolicy("rest", "!net", internet)}}, sandbox: plain, snap: pause, want: withInternet(egressBy("rest")), refusal: less,
		},
		"a resume under a policy that was written meanwhile": {
			view: View{Policies: policies{egressPolicy("rest", "!net", internet)}}, sandbox: resumed, snap: pause, want: withInternet(egressBy("rest")),
		},

		"a snapshot with no record": {sandbox: plain, snap: snapshotOf(plain)},
		"no record, and the policy is there": {
			view: View{policies{policyOf(shut, nil)}, templates{"shut": shut}}, sandbox: fromShut, snap: snapshotOf(fromShut), want: bothBy("shut-network-policy"),
		},
		"no record, and the template is gone": {sandbox: fromShut, snap: snapshotOf(fromShut), want: bothBy(), closed: true},
		"no record, and the copy is under a template's default rules": {
			view: View{policies{policyOf(standard, internet), offlinePolicy}, templates{"standard": standard}}, sandbox: template.NewSandbox(standard),
			snap: snapshotOf(offline), want: withInternet(bothBy("standard-network-policy")), refusal: less,
		},
		"the same, of a source whose template is gone": {
			view: View{policies{policyOf(standard, internet)}, templates{"standard": standard}}, sandbox: template.NewSandbox(standard),
			snap: snapshotOf(template.NewSandbox(twin)), want: withInternet(bothBy("standard-network-policy")),
		},
		"no record, and the copy's template has the rules that its source had replaced": {
			view: View{policies{policyOf(chosen, internet), offlinePolicy}, templates{"chosen": chosen, "twin": twin}}, sandbox: template.NewSandbox(chosen),
			snap: snapshotOf(offlineFromTwin), want: withInternet(bothBy("chosen-network-policy")), refusal: less,
		},
		"no record, and the copy's template has the rules that its source had": {
			view: View{policies{policyOf(chosen, internet), policyOf(twin, internet)}, templates{"chosen": chosen, "twin": twin}}, sandbox: template.NewSandbox(chosen),
			snap: snapshotOf(template.NewSandbox(twin)), want: withInternet(bothBy("chosen-network-policy")),
		},
		"no record, and the copy's template spells out other rules": {
			view: View{policies{policyOf(chosen, internet), offlinePolicy}, templates{"chosen": chosen}}, sandbox: template.NewSandbox(chosen),
			snap: snapshotOf(offline), want: withInternet(bothBy("chosen-network-policy")),
		},
		"no record, and the copy lacks the label": {
			view: View{Policies: policies{offlinePolicy}}, sandbox: plain, snap: snapshotOf(offline), want: egressBy(), closed: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, refusal := test.view.Judge(test.sandbox, test.pod, test.snap), ""
			if got.Refusal != nil {
				refusal = got.Refusal.Reason
			}
			if diff := cmp.Diff(test.want, got.Confinement); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if closed := got.Missing != ""; closed != test.closed || refusal != test.refusal {
				t.Errorf("missing is %q and the refusal %+v, want %t and %q", got.Missing, got.Refusal, test.closed, test.refusal)
			}
		})
	}
}

func TestAMissingPolicyIsNamedOnce(t *testing.T) {
	const want = "its traffic was limited by NetworkPolicy deny, which is gone or no longer selects it"
	if got := (View{}).Judge(recorded(offline, bothBy("deny")), nil, nil).Missing; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInherit(t *testing.T) {
	const managed, notManaged = extv1.NetworkPolicyManagementManaged, extv1.NetworkPolicyManagementUnmanaged
	type spec = extv1.SandboxTemplateSpec
	byName := egressPolicy("one", agentsv1.SandboxNameHashLabel+"="+kube.NameHash("box"), oneHost)
	for name, test := range map[string]struct {
		policies policies
		source   *agentsv1.Sandbox
		from     extv1.NetworkPolicyManagement
		want     spec
		refused  bool
	}{
		"an open source": {source: labelled(nil), want: spec{NetworkPolicyManagement: managed}},
		"a policy that selects only the source is copied": {
			policies: policies{byName}, source: labelled(nil), want: spec{NetworkPolicy: &extv1.NetworkPolicySpec{Egress: oneHost}, NetworkPolicyManagement: managed},
		},
		"even into an unmanaged template": {
			policies: policies{offlinePolicy}, source: offline, from: notManaged, want: spec{NetworkPolicy: &extv1.NetworkPolicySpec{}, NetworkPolicyManagement: managed},
		},
		"nothing is added to a policy that selects both": {
			policies: policies{egressPolicy("all", "", oneHost)}, source: labelled(nil), want: spec{NetworkPolicy: &extv1.NetworkPolicySpec{}, NetworkPolicyManagement: managed},
		},
		"an unmanaged template stays so under it": {
			policies: policies{egressPolicy("all", "", oneHost)}, source: labelled(nil), from: notManaged, want: spec{NetworkPolicyManagement: notManaged},
		},
		"a missing policy":                           {source: recorded(offline, egressBy("deny")), refused: true},
		"a missing policy that allowed the internet": {source: recorded(offline, withInternet(egressBy("open"))), want: spec{NetworkPolicyManagement: managed}},
		"an unknown policy":                          {source: template.NewSandbox(shut), want: spec{NetworkPolicy: &extv1.NetworkPolicySpec{}, NetworkPolicyManagement: managed}},
	} {
		made := &extv1.SandboxTemplate{Name: "made", Spec: spec{NetworkPolicyManagement: test.from}}
		refusal := View{Policies: test.policies}.inherit(made, test.source)
		if diff := cmp.Diff(test.want, made.Spec); diff != "" || (refusal != nil) != test.refused {
			t.Errorf("%s: the refusal is %+v (-want +got):\n%s", name, refusal, diff)
		}
	}
}
