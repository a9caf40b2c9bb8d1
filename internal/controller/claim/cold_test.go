package claim

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

func TestEnvPolicies(t *testing.T) {
	const refused = extv1.ReasonEnvVarsInjectionRejected
	for _, tc := range []struct {
		policy                    extv1.EnvVarsInjectionPolicy
		name, container, snapshot string
		want                      string
	}{
		{policy: "Disallowed", name: "NEW", want: refused},
		{policy: "Allowed", name: "NEW", want: "main:SECRET= main:NEW=v"},
		{policy: "Allowed", name: "NEW", container: "init", want: "init:NEW=v main:SECRET="},
		{policy: "Allowed", name: "NEW", container: "nowhere", want: refused},
		{policy: "Allowed", name: "NEW", container: "bulk", want: refused},
		{policy: "Allowed", name: "SECRET", want: refused},
		{policy: "Overrides", name: "SECRET", want: "main:SECRET=v"},
		{policy: "Overrides", name: "NEW", container: "bulk", want: "main:SECRET= bulk:NEW=v"},
		{policy: "Overrides", name: "NEW", snapshot: "snap", want: refused},
	} {
		c, tmpl := testClaim(), testTemplate()
		c.Spec.Env = []extv1.EnvVar{{Name: tc.name, Value: "v", ContainerName: tc.container}}
		tmpl.Spec.EnvVarsInjectionPolicy = tc.policy
		tmpl.Spec.PodTemplate.ObjectMeta.Annotations = pairs{"paddock.dev/snapshot": tc.snapshot}
		tmpl.Spec.PodTemplate.Spec = corev1.PodSpec{InitContainers: []corev1.Container{{Name: "init"}}, Containers: []corev1.Container{
			{Name: "main", Env: []corev1.EnvVar{{Name: "SECRET", ValueFrom: &corev1.EnvVarSource{}}}},
			{Name: "bulk", EnvFrom: []corev1.EnvFromSource{{}}},
		}}
		got := describe(c, tmpl, func(spec agentsv1.SandboxSpec) (words []string) {
			for _, container := range append(spec.PodTemplate.Spec.InitContainers, spec.PodTemplate.Spec.Containers...) {
				for _, e := range container.Env {
					if e.Value != "" && e.ValueFrom != nil {
						t.Errorf("%+v: %s has both a value and a source", tc, e.Name)
					}
					words = append(words, fmt.Sprintf("%s:%s=%s", container.Name, e.Name, e.Value))
				}
			}
			return words
		})
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestVolumePolicies(t *testing.T) {
	const refused = extv1.ReasonVolumeClaimTemplatesError
	volume := func(name, class string) []agentsv1.PersistentVolumeClaimTemplate {
		return []agentsv1.PersistentVolumeClaimTemplate{{
			Name: name,
			Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class},
		}}
	}
	for _, tc := range []struct {
		policy     extv1.VolumeClaimTemplatesPolicy
		name, want string
	}{
		{"Disallowed", "new", refused},
		{"Allowed", "new", "data:template new:claim"},
		{"Allowed", "data", refused},
		{"Allowed", "config", refused},
		{"Overrides", "data", "data:claim"},
		{"Overrides", "config", "data:template config:claim"},
	} {
		c, tmpl := testClaim(), testTemplate()
		c.Spec.VolumeClaimTemplates = volume(tc.name, "claim")
		tmpl.Spec.VolumeClaimTemplates, tmpl.Spec.VolumeClaimTemplatesPolicy = volume("data", "template"), tc.policy
		tmpl.Spec.PodTemplate.Spec.Volumes = []corev1.Volume{{Name: "config"}}
		got := describe(c, tmpl, func(spec agentsv1.SandboxSpec) (words []string) {
			for _, v := range spec.VolumeClaimTemplates {
				words = append(words, v.Name+":"+*v.Spec.StorageClassName)
			}
			return words
		})
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

// describe returns what words says of a cold start, or the reason why there is none.
func describe(c *extv1.SandboxClaim, tmpl *extv1.SandboxTemplate, words func(agentsv1.SandboxSpec) []string) string {
	sb, why := coldStart(c, tmpl)
	if why != nil {
		return why.reason
	}
	return strings.Join(words(sb.Spec), " ")
}
