package provision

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
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/kube"
)

// TemplateFromImage creates a template whose Sandboxes are like those that verbs creates from an
// image: the base image if it is empty, idle if there is no command.
func TemplateFromImage(ctx context.Context, c client.Client, key client.ObjectKey, image string, command []string) (*extv1.SandboxTemplate, error) {
	t := &extv1.SandboxTemplate{ObjectMeta: named(key)}
	t.Spec.PodTemplate.Spec = paddock.ImagePod(image, command)
	return t, c.Create(ctx, t)
}

// TemplateFromSnapshot creates a template whose Sandboxes start from a Named snapshot, once that has
// been captured. They are as confined as the snapshot's source is.
func TemplateFromSnapshot(ctx context.Context, c client.WithWatch, key client.ObjectKey, snapshot string) (*extv1.SandboxTemplate, error) {
	snap, err := awaitCapture(ctx, c, client.ObjectKey{Namespace: key.Namespace, Name: snapshot})
	if err != nil {
		return nil, err
	}
	origin := snap.Spec.Source.Origin.DeepCopy()
	t := &extv1.SandboxTemplate{ObjectMeta: named(key), Spec: extv1.SandboxTemplateSpec{SandboxBlueprint: origin.Blueprint}}
	pod := &t.Spec.PodTemplate.ObjectMeta
	var parent *extv1.SandboxTemplate
	if origin.TemplateName != "" {
		if parent, err = kube.Find[extv1.SandboxTemplate](ctx, c, key.Namespace, origin.TemplateName); err != nil {
			return nil, err
		}
	}
	if parent != nil {
		t.Spec.NetworkPolicy, t.Spec.NetworkPolicyManagement = parent.Spec.NetworkPolicy, parent.Spec.NetworkPolicyManagement
		// What one claim had added would clash with the next claim's.
		*pod = parent.Spec.PodTemplate.ObjectMeta
	}
	if !confinedOnlyBy(parent, snap.Confinement()) {
		if err := confinement.Inherit(ctx, c, t, confinement.SourceOf(snap)); err != nil {
			return nil, err
		}
	}
	pod.Annotations = labels.Merge(pod.Annotations, map[string]string{paddockv1.SnapshotAnnotation: snapshot})
	if err := pinTokenMount(ctx, c, key.Namespace, &t.Spec.PodTemplate.Spec); err != nil {
		return nil, err
	}
	return t, c.Create(ctx, t)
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

// awaitCapture returns a Named snapshot once it has been captured, and so has an origin.
func awaitCapture(ctx context.Context, c client.WithWatch, key client.ObjectKey) (*paddockv1.SandboxSnapshot, error) {
	snap := &paddockv1.SandboxSnapshot{}
	if err := c.Get(ctx, key, snap); err != nil {
		return nil, err
	}
	if snap.Spec.Purpose != paddockv1.PurposeNamed {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("snapshot %q has purpose %s, and a template needs a Named one, which is kept", key.Name, snap.Spec.Purpose))
	}
	snap, err := kube.Wait(ctx, c, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) { return snap.Outcome() != nil, nil })
	switch {
	case err != nil:
		return nil, err
	case !snap.Captured() || snap.Spec.Source == nil || snap.Spec.Source.Origin == nil:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("nothing can start from snapshot %q: %s", key.Name, snap.Outcome().Message))
	}
	return snap, nil
}

// DeleteTemplate deletes a template, unless a pool names it or a Sandbox would lose its NetworkPolicy.
func DeleteTemplate(ctx context.Context, c client.Client, key client.ObjectKey) error {
	t := &extv1.SandboxTemplate{}
	if err := c.Get(ctx, key, t); err != nil {
		return err
	}
	inUse := func(format, name string) error {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot delete template %q: "+format, key.Name, name))
	}
	var pools extv1.SandboxWarmPoolList
	if err := c.List(ctx, &pools, client.InNamespace(key.Namespace)); err != nil {
		return err
	}
	livePools := sets.New[types.UID]()
	for _, pool := range pools.Items {
		if pool.Spec.TemplateRef.Name == key.Name {
			return inUse("pool %q uses it", pool.Name)
		}
		livePools.Insert(pool.UID)
	}
	if t.Spec.NetworkPolicyManagement != extv1.NetworkPolicyManagementUnmanaged {
		sandboxes := &metav1.PartialObjectMetadataList{}
		sandboxes.SetGroupVersionKind(agentsv1.GroupVersion.WithKind("SandboxList"))
		err := c.List(ctx, sandboxes, client.InNamespace(key.Namespace), client.MatchingLabels{agentsv1.SandboxTemplateRefHashLabel: kube.NameHash(key.Name)})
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
	return c.Delete(ctx, t, client.Preconditions{UID: &t.UID})
}
