package claim

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/template"
)

// needsColdStart reports whether c asks for something that cannot be added to a running Pod.
func needsColdStart(c *extv1.SandboxClaim) bool {
	return len(c.Spec.Env) > 0 || len(c.Spec.VolumeClaimTemplates) > 0
}

// coldStart returns the Sandbox to create for c, which bears its name.
func coldStart(c *extv1.SandboxClaim, t *extv1.SandboxTemplate) (*agentsv1.Sandbox, *refusal) {
	sb := template.NewSandbox(t)
	sb.Name = c.Name
	for _, v := range c.Spec.Env {
		if problem := addEnv(&sb.Spec.PodTemplate.Spec, v, t); problem != "" {
			return nil, &refusal{extv1.ReasonEnvVarsInjectionRejected, fmt.Sprintf("variable %q: %s", v.Name, problem)}
		}
	}
	for _, v := range c.Spec.VolumeClaimTemplates {
		if problem := addVolume(&sb.Spec, v, t.Spec.VolumeClaimTemplatesPolicy); problem != "" {
			return nil, &refusal{extv1.ReasonVolumeClaimTemplatesError, fmt.Sprintf("volume %q: %s", v.Name, problem)}
		}
	}
	return bind(c, sb, t)
}

func addEnv(pod *corev1.PodSpec, v extv1.EnvVar, t *extv1.SandboxTemplate) (problem string) {
	overrides := t.Spec.EnvVarsInjectionPolicy == extv1.EnvVarsInjectionPolicyOverrides
	container := findContainer(pod, v.ContainerName)
	named := func(e corev1.EnvVar) bool { return e.Name == v.Name }
	switch {
	case !overrides && t.Spec.EnvVarsInjectionPolicy != extv1.EnvVarsInjectionPolicyAllowed:
		return "the template's envVarsInjectionPolicy is Disallowed"
	case template.Snapshot(t) != "":
		return "the template starts from a snapshot, whose processes keep their environment"
	case container == nil:
		return fmt.Sprintf("the template has no container %q", v.ContainerName)
	case !overrides && len(container.EnvFrom) > 0:
		return fmt.Sprintf("container %q has envFrom, so this needs envVarsInjectionPolicy Overrides", container.Name)
	case !overrides && slices.ContainsFunc(container.Env, named):
		return "it is already set, so this needs envVarsInjectionPolicy Overrides"
	}
	// In place, because later variables may refer to it.
	injected, replaced := corev1.EnvVar{Name: v.Name, Value: v.Value}, false
	for i, e := range container.Env {
		if named(e) {
			container.Env[i], replaced = injected, true
		}
	}
	if !replaced {
		container.Env = append(container.Env, injected)
	}
	return ""
}

// findContainer returns the container or init container of that name. "" is the first container.
func findContainer(pod *corev1.PodSpec, name string) *corev1.Container {
	if name == "" && len(pod.Containers) > 0 {
		return &pod.Containers[0]
	}
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

func addVolume(spec *agentsv1.SandboxSpec, v agentsv1.PersistentVolumeClaimTemplate, policy extv1.VolumeClaimTemplatesPolicy) (problem string) {
	overrides := policy == extv1.VolumeClaimTemplatesPolicyOverrides
	switch i := slices.IndexFunc(spec.VolumeClaimTemplates, func(t agentsv1.PersistentVolumeClaimTemplate) bool { return t.Name == v.Name }); {
	case !overrides && policy != extv1.VolumeClaimTemplatesPolicyAllowed:
		return "the template's volumeClaimTemplatesPolicy is Disallowed"
	case i >= 0 && overrides:
		spec.VolumeClaimTemplates[i] = v
	case i >= 0, !overrides && slices.ContainsFunc(spec.PodTemplate.Spec.Volumes, func(t corev1.Volume) bool { return t.Name == v.Name }):
		return "the template has one of that name, so this needs volumeClaimTemplatesPolicy Overrides"
	default:
		spec.VolumeClaimTemplates = append(spec.VolumeClaimTemplates, v)
	}
	return ""
}
