package template

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

type (
	spec  = extv1.SandboxTemplateSpec
	pairs = map[string]string
)

func testTemplate() *extv1.SandboxTemplate {
	t := &extv1.SandboxTemplate{Name: "a"}
	t.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	t.Spec.VolumeClaimTemplates = []agentsv1.PersistentVolumeClaimTemplate{{Name: "data"}}
	return t
}

func TestRevision(t *testing.T) {
	base := Revision(testTemplate())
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
		edited := testTemplate()
		if tc.edit(&edited.Spec); (Revision(edited) != base) != tc.stale {
			t.Errorf("%s: want stale to be %v", name, tc.stale)
		}
	}
	renamed := testTemplate()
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
		tmpl := testTemplate()
		tc.edit(&tmpl.Spec)
		pod := NewSandbox(tmpl).Spec.PodTemplate.Spec
		if pod.DNSPolicy != tc.dns || (pod.DNSConfig != nil) != (tc.dns == corev1.DNSNone) || *pod.AutomountServiceAccountToken != tc.token {
			t.Errorf("%s: got DNS %q with %v, and token %v", name, pod.DNSPolicy, pod.DNSConfig, *pod.AutomountServiceAccountToken)
		}
	}
}
