package client

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/template"
)

// BaseTemplate names the template that the E2B API and MCP start from unless they are told otherwise.
// A namespace gets it at its first use.
const BaseTemplate = template.BaseName

// EnsureBaseTemplate returns a namespace's base template, which it makes if there is none. One that
// has been edited stays as it is.
func (c *Client) EnsureBaseTemplate(ctx context.Context, namespace string) (*extv1.SandboxTemplate, error) {
	t := &extv1.SandboxTemplate{Namespace: namespace, Name: BaseTemplate}
	key := client.ObjectKeyFromObject(t)
	if err := c.cached.Get(ctx, key, t); !apierrors.IsNotFound(err) {
		return t, err
	}
	// With no ingress, not even a neighbour reaches a port without a token.
	t.Spec.PodTemplate.Spec, t.Spec.NetworkPolicy = BasePod(), &extv1.NetworkPolicySpec{}
	limited, err := egressLimited(ctx, c.cached, t)
	if !limited {
		t.Spec.NetworkPolicy.Egress = confinement.InternetRules()
	}
	if err == nil {
		err = c.kube.Create(ctx, t)
	}
	if apierrors.IsAlreadyExists(err) {
		t = &extv1.SandboxTemplate{}
		err = c.kube.Get(ctx, key, t)
	}
	if err != nil {
		return nil, fmt.Errorf("making template %q: %w", BaseTemplate, err)
	}
	return t, nil
}

// BasePod returns the Pod of a new base template, which is an idle one of the base image.
func BasePod() corev1.PodSpec {
	pod := ImagePod("", nil)
	// A ResourceQuota on CPU or memory admits only Pods that state theirs.
	pod.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("16Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("2Gi")},
	}
	return pod
}

// egressLimited reports whether t, which is about to be made, would undo a limit by allowing the
// internet. Any holder of a key can have it made, and they have no right to that.
func egressLimited(ctx context.Context, c client.Reader, t *extv1.SandboxTemplate) (bool, error) {
	var policies networkingv1.NetworkPolicyList
	var sandboxes agentsv1.SandboxList
	var snapshots paddockv1.SandboxSnapshotList
	for _, list := range []client.ObjectList{&policies, &sandboxes, &snapshots} {
		if err := c.List(ctx, list, client.InNamespace(t.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return false, fmt.Errorf("finding out how its namespace is confined: %w", err)
		}
	}
	var records []*agentsv1.Confinement
	for i := range sandboxes.Items {
		records = append(records, sandboxes.Items[i].Status.Confinement)
	}
	for i := range snapshots.Items {
		records = append(records, snapshots.Items[i].Confinement())
	}
	return limits(t, policies.Items, records), nil
}

// limits reports whether someone else's egress policy selects t's sandboxes, or a deleted template
// of its name kept a sandbox or a snapshot's source from the internet.
func limits(t *extv1.SandboxTemplate, policies []networkingv1.NetworkPolicy, records []*agentsv1.Confinement) bool {
	own := template.PolicyName(t)
	selecting := confinement.View{Policies: policies}.Selecting(confinement.PodLabels(template.NewSandbox(t)), confinement.Egress)
	return slices.ContainsFunc(selecting, func(p *networkingv1.NetworkPolicy) bool { return p.Name != own }) ||
		slices.ContainsFunc(records, func(c *agentsv1.Confinement) bool {
			return c != nil && c.Egress != nil && !c.Egress.Internet && slices.Contains(c.Egress.Policies, own)
		})
}
