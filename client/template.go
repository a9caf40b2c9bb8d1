package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// template reads a template, and makes the base template if that is missing.
func (c *Client) template(ctx context.Context, key client.ObjectKey) (*extv1.SandboxTemplate, error) {
	if key.Name == BaseTemplate {
		return c.EnsureBaseTemplate(ctx, key.Namespace)
	}
	t := &extv1.SandboxTemplate{}
	return t, c.read(ctx, key, t)
}

// TemplateFromImage creates a template whose Sandboxes are like those that Create makes of an
// image: the base image if it is empty, idle if there is no command.
func (c *Client) TemplateFromImage(ctx context.Context, key client.ObjectKey, image string, command []string) (*extv1.SandboxTemplate, error) {
	t := &extv1.SandboxTemplate{Namespace: key.Namespace, Name: key.Name}
	t.Spec.PodTemplate.Spec = ImagePod(image, command)
	return t, c.kube.Create(ctx, t)
}

// TemplateFromSnapshot creates a template whose Sandboxes start from a Named snapshot, once that has
// been captured. They are as confined as the snapshot's source is.
func (c *Client) TemplateFromSnapshot(ctx context.Context, key client.ObjectKey, snapshot string) (*extv1.SandboxTemplate, error) {
	snap, err := c.awaitSnapshot(ctx, client.ObjectKey{Namespace: key.Namespace, Name: snapshot}, (*paddockv1.SandboxSnapshot).Captured)
	if err != nil {
		return nil, err
	}
	origin := snap.Spec.Source.Origin.DeepCopy()
	t := &extv1.SandboxTemplate{Namespace: key.Namespace, Name: key.Name, Spec: extv1.SandboxTemplateSpec{SandboxBlueprint: origin.Blueprint}}
	pod := &t.Spec.PodTemplate.ObjectMeta
	var parent *extv1.SandboxTemplate
	if origin.TemplateName != "" {
		if parent, err = kube.Find[extv1.SandboxTemplate](ctx, c.kube, key.Namespace, origin.TemplateName); err != nil {
			return nil, err
		}
	}
	if parent != nil {
		t.Spec.NetworkPolicy, t.Spec.NetworkPolicyManagement = parent.Spec.NetworkPolicy, parent.Spec.NetworkPolicyManagement
		// What one claim had added would clash with the next claim's.
		nameVariable := pod.Annotations[paddockv1.NameVariableAnnotation]
		if *pod = template.PodMetadata(parent); nameVariable != "" {
			pod.Annotations = labels.Merge(pod.Annotations, labels.Set{paddockv1.NameVariableAnnotation: nameVariable})
		}
	}
	if !confinedOnlyBy(parent, snap.Confinement()) {
		if err := confinement.Inherit(ctx, c.kube, t, confinement.SourceOf(snap)); err != nil {
			return nil, err
		}
	}
	pod.Annotations = labels.Merge(pod.Annotations, map[string]string{paddockv1.SnapshotAnnotation: snapshot})
	if err := pinTokenMount(ctx, c.kube, key.Namespace, &t.Spec.PodTemplate.Spec); err != nil {
		return nil, err
	}
	return t, c.kube.Create(ctx, t)
}

// confinedOnlyBy reports whether a record names no policy but that of t, which may be nil. The
// caller then needs no right to list policies.
func confinedOnlyBy(t *extv1.SandboxTemplate, record *agentsv1.Confinement) bool {
	var own []string
	if t != nil && template.Managed(t) {
		own = []string{template.PolicyName(t)}
	}
	byOwn := func(i *agentsv1.Isolation) bool { return i == nil || own != nil && slices.Equal(i.Policies, own) }
	return record != nil && byOwn(record.Ingress) && byOwn(record.Egress)
}

// pinTokenMount spells out what a Sandbox has left to its ServiceAccount. Left open in a template it
// would mean no token, and a restore needs the mounts that the source had.
func pinTokenMount(ctx context.Context, c client.Reader, namespace string, pod *corev1.PodSpec) error {
	if pod.AutomountServiceAccountToken != nil {
		return nil
	}
	var account corev1.ServiceAccount
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: cmp.Or(pod.ServiceAccountName, "default")}, &account); err != nil {
		return fmt.Errorf("finding out whether the snapshot has a token mounted: %w", err)
	}
	pod.AutomountServiceAccountToken = cmp.Or(account.AutomountServiceAccountToken, new(true))
	return nil
}

// DeleteTemplate deletes a template, unless a pool names it or a Sandbox would lose its NetworkPolicy.
func (c *Client) DeleteTemplate(ctx context.Context, key client.ObjectKey) error {
	t := &extv1.SandboxTemplate{}
	if err := c.kube.Get(ctx, key, t); err != nil {
		return err
	}
	inUse := func(format, name string) error {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot delete template %q: "+format, key.Name, name))
	}
	var pools extv1.SandboxWarmPoolList
	if err := c.kube.List(ctx, &pools, client.InNamespace(key.Namespace)); err != nil {
		return err
	}
	livePools := sets.New[types.UID]()
	for _, pool := range pools.Items {
		if pool.Spec.TemplateRef.Name == key.Name {
			return inUse("pool %q uses it", pool.Name)
		}
		livePools.Insert(pool.UID)
	}
	if template.Managed(t) {
		sandboxes := &metav1.PartialObjectMetadataList{}
		sandboxes.SetGroupVersionKind(agentsv1.GroupVersion.WithKind("SandboxList"))
		err := c.kube.List(ctx, sandboxes, client.InNamespace(key.Namespace), client.MatchingLabels{agentsv1.SandboxTemplateRefHashLabel: kube.NameHash(key.Name)})
		if err != nil {
			return err
		}
		for _, sb := range sandboxes.Items {
			// The members of a deleted pool are on their way out.
			if owner := metav1.GetControllerOf(&sb); owner == nil || owner.Kind != "SandboxWarmPool" || livePools.Has(owner.UID) {
				return inUse("sandbox %q would lose its network policy", sb.Name)
			}
		}
	}
	return c.kube.Delete(ctx, t, client.Preconditions{UID: &t.UID})
}
