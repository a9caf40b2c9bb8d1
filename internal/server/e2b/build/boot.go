package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/reach"
	"paddock.dev/paddock/internal/template"
)

// boot starts the sandbox that the steps run in.
func (j *job) boot(ctx context.Context, how recipe) (err error) {
	j.sandbox = &agentsv1.Sandbox{ObjectMeta: j.record.ownedPart()}
	j.sandbox.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(buildLimit + time.Minute))
	j.session.User = defaultUser
	if how.FromTemplate != "" {
		err = j.fromTemplate(ctx, how.FromTemplate)
	} else {
		err = j.fromImage(ctx, how)
	}
	if err != nil {
		return err
	}
	if how.Start != "" {
		j.commands = how.commands
	}
	j.commands.Ready = cmp.Or(how.Ready, j.commands.Ready)
	setSize(&j.sandbox.Spec.PodTemplate.Spec.Containers[0].Resources, j.record.state)

	if err := j.kube.Create(ctx, j.sandbox); err != nil {
		return err
	}
	progress := func(message string) { j.log.output([]byte(message)) }
	if _, err := paddock.New(j.kube).WaitReady(ctx, client.ObjectKeyFromObject(j.sandbox), progress); err != nil {
		return err
	}
	j.agent = j.reach.Agent(reach.RefTo(j.sandbox))
	if err := j.stopServer(ctx); err != nil {
		return fmt.Errorf("stopping the inherited start command: %w", err)
	}
	return j.provide(ctx)
}

// setSize sets limits. A sandbox reserves its memory, but not CPUs that mostly idle.
func setSize(r *corev1.ResourceRequirements, s state) {
	limits, requests := corev1.ResourceList{}, corev1.ResourceList{}
	maps.Copy(limits, r.Limits)
	if s.CPUCount > 0 {
		limits[corev1.ResourceCPU] = *resource.NewQuantity(s.CPUCount, resource.DecimalSI)
	}
	if s.MemoryMB > 0 {
		limits[corev1.ResourceMemory] = *resource.NewQuantity(s.MemoryMB<<20, resource.BinarySI)
	}
	if !limits.Cpu().IsZero() {
		requests[corev1.ResourceCPU] = resource.MustParse("10m")
	}
	r.Limits, r.Requests = limits, requests
}

func (j *job) fromImage(ctx context.Context, how recipe) error {
	pod := &j.sandbox.Spec.PodTemplate.Spec
	*pod = paddock.ImagePod(how.FromImage, nil)
	// Whatever user the image names, the agent must be able to act as any.
	pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))}
	if how.Force && how.FromImage != paddockv1.BaseImage {
		pod.Containers[0].ImagePullPolicy = corev1.PullAlways
	}
	if how.Registry == nil {
		return nil
	}
	image, err := name.ParseReference(how.FromImage)
	if err != nil {
		return err
	}
	login := map[string]string{"username": how.Registry.Username, "password": how.Registry.Password}
	// It outlasts the build, for other nodes to pull the image with.
	secret := &corev1.Secret{ObjectMeta: j.record.ownedPart(), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{
		corev1.DockerConfigJsonKey: encode(map[string]any{"auths": map[string]any{image.Context().RegistryStr(): login}}),
	}}
	pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: secret.Name}}
	return j.kube.Create(ctx, secret)
}

func (j *job) fromTemplate(ctx context.Context, templateID string) error {
	parent, err := j.resolveBuilt(ctx, j.record.namespace(), templateID)
	if err != nil {
		return err
	}
	err = errors.Join(
		json.Unmarshal([]byte(parent.Annotations[SessionAnnotation]), &j.session),
		json.Unmarshal([]byte(parent.Annotations[commandsAnnotation]), &j.commands),
	)
	if err != nil {
		return fmt.Errorf("reading the annotations of SandboxTemplate %q: %w", parent.Name, err)
	}
	// The steps run in a copy of the parent, and so under its policies.
	if err := template.EnsurePolicy(ctx, j.kube, parent); err != nil {
		return err
	}
	copied := template.NewSandbox(parent)
	j.sandbox.Labels, j.sandbox.Annotations = labels.Merge(j.sandbox.Labels, copied.Labels), copied.Annotations
	j.sandbox.Spec.PodTemplate = copied.Spec.PodTemplate
	// A build's registry credentials stay for as long as any of their owners does.
	for _, ref := range parent.Spec.PodTemplate.Spec.ImagePullSecrets {
		if !strings.HasPrefix(ref.Name, objectPrefix) {
			continue
		}
		secret := &corev1.Secret{Namespace: parent.Namespace, Name: ref.Name}
		if err := j.adopt(ctx, secret, types.StrategicMergePatchType); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
