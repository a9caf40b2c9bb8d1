// Package base is the template that the E2B SDKs start from unless they are told otherwise.
package base

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/e2b/egress"
)

const (
	// Name is that of the SandboxTemplate, and of the pool that "paddock up" keeps of it.
	Name = "e2b-base"
	// User runs the commands that name none.
	User = "user"
)

// Is reports whether one of E2B's template names stands for the base template.
func Is(templateID string) bool {
	return templateID == "base" || templateID == "code-interpreter-v1" || templateID == Name
}

// Ensure returns a namespace's base template, which it makes if there is none. One that has been
// edited stays as it is.
func Ensure(ctx context.Context, c client.Client, namespace string) (*extv1.SandboxTemplate, error) {
	t, key := &extv1.SandboxTemplate{}, client.ObjectKey{Namespace: namespace, Name: Name}
	err := c.Get(ctx, key, t)
	if !apierrors.IsNotFound(err) {
		return t, err
	}
	if t, err = newTemplate(namespace); err != nil {
		return nil, err
	}
	if limited, err := egressLimited(ctx, c, t); err != nil {
		return nil, fmt.Errorf("making template %q: %w", Name, err)
	} else if limited {
		t.Spec.NetworkPolicy.Egress = nil
	}
	if err = c.Create(ctx, t); apierrors.IsAlreadyExists(err) {
		t = &extv1.SandboxTemplate{}
		err = c.Get(ctx, key, t)
	}
	if err != nil {
		return nil, fmt.Errorf("making template %q: %w", Name, err)
	}
	return t, nil
}

// Pod returns an idle Pod of the base image.
func Pod() corev1.PodSpec {
	pod := paddock.ImagePod("", nil)
	// A ResourceQuota on CPU or memory admits only Pods that state theirs.
	pod.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("16Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("2Gi")},
	}
	return pod
}

func newTemplate(namespace string) (*extv1.SandboxTemplate, error) {
	t := &extv1.SandboxTemplate{Namespace: namespace, Name: Name}
	t.Spec.PodTemplate.Spec = Pod()
	// With no ingress, not even a neighbour reaches a port without a token.
	internet, err := egress.Rules{}.Egress()
	t.Spec.NetworkPolicy = &extv1.NetworkPolicySpec{Egress: internet}
	return t, err
}
