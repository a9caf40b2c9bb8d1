package template

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type (
	spec  = extv1.SandboxTemplateSpec
	pairs = map[string]string
)

func testTemplate(namespace string) *extv1.SandboxTemplate {
	t := &extv1.SandboxTemplate{Namespace: namespace, Name: "a"}
	t.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	t.Spec.VolumeClaimTemplates = []agentsv1.PersistentVolumeClaimTemplate{{Name: "data"}}
	return t
}

func TestRevision(t *testing.T) {
	base := Revision(testTemplate(""))
	for name, tc := range map[string]struct {
		edit  func(*spec)
		stale bool
	}{
		"image":           {func(s *spec) { s.PodTemplate.Spec.Containers[0].Image = "other" }, true},
		"service":         {func(s *spec) { s.Service = new(true) }, true},
		"failedPodPolicy": {func(s *spec) { s.FailedPodPolicy = agentsv1.FailedPodPolicyRecreate }, true},
		"volume name":     {func(s *spec) { s.VolumeClaimTemplates[0].Name = "other" }, true},
		"volume spec":     {func(s *spec) { s.VolumeClaimTemplates[0].Spec.StorageClassName = new("fast") }, true},
		"snapshot":        {func(s *spec) { s.PodTemplate.ObjectMeta.Annotations = pairs{"paddock.dev/snapshot": "s"} }, true},
		"DNS, by policy":  {func(s *spec) { s.NetworkPolicy = &extv1.NetworkPolicySpec{} }, true},
		"pod annotation":  {func(s *spec) { s.PodTemplate.ObjectMeta.Annotations = pairs{"a": "b"} }, false},
		"pod label":       {func(s *spec) { s.PodTemplate.ObjectMeta.Labels = pairs{"a": "b"} }, false},
		"volume label":    {func(s *spec) { s.VolumeClaimTemplates[0].Labels = pairs{"a": "b"} }, false},
		"env policy":      {func(s *spec) { s.EnvVarsInjectionPolicy = extv1.EnvVarsInjectionPolicyAllowed }, false},
	} {
		edited := testTemplate("")
		if tc.edit(&edited.Spec); (Revision(edited) != base) != tc.stale {
			t.Errorf("%s: want stale to be %v", name, tc.stale)
		}
	}
	renamed := testTemplate("")
	if renamed.Name = "b"; Revision(renamed) == base {
		t.Error("another template has the same revision")
	}
}

func TestDefaults(t *testing.T) {
	for name, tc := range map[string]struct {
		edit  func(*spec)
		dns   corev1.DNSPolicy
		token bool
	}{
		"nothing set":   {func(*spec) {}, corev1.DNSNone, false},
		"own policy":    {func(s *spec) { s.NetworkPolicy = &extv1.NetworkPolicySpec{} }, "", false},
		"unmanaged":     {func(s *spec) { s.NetworkPolicyManagement = extv1.NetworkPolicyManagementUnmanaged }, "", false},
		"own DNS":       {func(s *spec) { s.PodTemplate.Spec.DNSPolicy = corev1.DNSDefault }, corev1.DNSDefault, false},
		"wants a token": {func(s *spec) { s.PodTemplate.Spec.AutomountServiceAccountToken = new(true) }, corev1.DNSNone, true},
	} {
		tmpl := testTemplate("")
		tc.edit(&tmpl.Spec)
		pod := NewSandbox(tmpl).Spec.PodTemplate.Spec
		if pod.DNSPolicy != tc.dns || (pod.DNSConfig != nil) != (tc.dns == corev1.DNSNone) || *pod.AutomountServiceAccountToken != tc.token {
			t.Errorf("%s: got DNS %q with %v, and token %v", name, pod.DNSPolicy, pod.DNSConfig, *pod.AutomountServiceAccountToken)
		}
	}
}

func TestPolicyFollowsItsTemplate(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	stop := env.RunControllers(t, Setup)
	tmpl, policy := testTemplate(env.Namespace), &networkingv1.NetworkPolicy{}
	expect := func(rules string) {
		t.Helper()
		var want networkingv1.NetworkPolicySpec
		testenv.Must(t, yaml.UnmarshalStrict([]byte(`
podSelector: {matchLabels: {agents.x-k8s.io/sandbox-template-ref-hash: e40c292c}}
policyTypes: [Ingress, Egress]`+rules), &want))
		testenv.Eventually(t, func() error {
			if err := env.Client.Get(ctx, env.Key("a-network-policy"), policy); err != nil {
				return err
			}
			if diff := cmp.Diff(want, policy.Spec); diff != "" || !metav1.IsControlledBy(policy, tmpl) {
				return fmt.Errorf("owned by %v (-want +got):\n%s", policy.OwnerReferences, diff)
			}
			return nil
		})
	}
	const defaults = `
ingress:
- from:
  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: agent-sandbox-system}}
    podSelector: {matchLabels: {app: sandbox-router}}
egress:
- to:
  - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 169.254.0.0/16]}
  - ipBlock: {cidr: "::/0", except: ["fc00::/7", "fe80::/10"]}`

	testenv.Must(t, env.Client.Create(ctx, tmpl))
	expect(defaults)
	testenv.Must(t, env.Client.Delete(ctx, policy))
	expect(defaults)

	testenv.Must(t, env.Client.Delete(ctx, tmpl))
	tmpl = testTemplate(env.Namespace)
	tmpl.Spec.NetworkPolicy = &extv1.NetworkPolicySpec{Egress: []networkingv1.NetworkPolicyEgressRule{
		{Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(443))}}},
	}}
	testenv.Must(t, env.Client.Create(ctx, tmpl))
	expect("\negress: [{ports: [{port: 443, protocol: TCP}]}]")
	if diff := cmp.Diff(policySpec(tmpl), policy.Spec); diff != "" {
		t.Errorf("the stored policy differs from the wanted one, so every call would write:\n%s", diff)
	}

	tmpl.Spec.NetworkPolicyManagement = extv1.NetworkPolicyManagementUnmanaged
	testenv.Must(t, env.Client.Update(ctx, tmpl))
	testenv.Eventually(t, func() error {
		if err := env.Client.Get(ctx, env.Key(policy.Name), policy); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the policy is still there"), err)
		}
		return nil
	})

	stop()
	testenv.Must(t, env.Client.Create(ctx, policyOf(tmpl)))
	_, err := reconciler{env.Client}.Reconcile(ctx, tmpl)
	testenv.Must(t, err)
	tmpl.Spec.NetworkPolicyManagement = extv1.NetworkPolicyManagementManaged
	if err := EnsurePolicy(ctx, env.Client, tmpl); !errors.Is(err, ErrForeignPolicy) {
		t.Errorf("got %v, want someone else's policy left alone and reported", err)
	}
}
