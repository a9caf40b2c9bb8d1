package compose

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
)

// bindClaim keeps a claim and its composite in sync.
func (p *pass) bindClaim(ctx context.Context) error {
	composites, err := p.composites()
	if err != nil {
		return err
	}
	gvk := p.kind.def.GetCompositeGroupVersionKind()
	own := p.ownName()
	ref := xrd.Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: cmp.Or(xrd.ResourceRef(p.obj).Name, own)}
	existing := composites.Get("", ref.Name)
	switch {
	case existing == nil && ref.Name != own:
		return fmt.Errorf("there is no %s", ref)
	case existing != nil && !p.isBound(existing):
		return fmt.Errorf("%s is not this claim's: its spec.claimRef must name the claim", ref)
	}
	controllerutil.AddFinalizer(p.obj, xpv1.FinalizerClaim)
	if err := (fieldpath.Path{"spec", "resourceRef"}).Set(p.obj.Object, ref.Value()); err != nil {
		return err
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	desired := xrd.CompositeFor(p.obj, existing, gvk, ref.Name)
	if ref.Name == own {
		desired.SetGenerateName(p.obj.GetName() + "-")
	}
	applied, err := composites.Apply(ctx, desired, p.isBound)
	if err != nil {
		return err
	}
	p.obj = xrd.Reflect(p.obj, applied.Object)
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.mirror(ctx, applied.Object)
}

// mirror gives a claim its composite's conditions and, once that is ready, its connection Secret.
func (p *pass) mirror(ctx context.Context, composite *unstructured.Unstructured) error {
	conditions := xrd.Conditions(composite)
	synced, ready := meta.FindStatusCondition(conditions, xpv1.TypeSynced), meta.FindStatusCondition(conditions, xpv1.TypeReady)
	if composite.GetDeletionTimestamp() == nil && (synced == nil || synced.ObservedGeneration != composite.GetGeneration()) {
		// The composite's status is stale, and its update will trigger another pass.
		return nil
	}
	waiting := func(why string) metav1.Condition {
		return condition(xpv1.TypeReady, false, xpv1.ReasonWaiting, fmt.Sprintf("Waiting for %s. %s", xrd.RefTo(composite), why))
	}
	if synced != nil {
		p.set(*synced)
	}
	if ready == nil || ready.Status != metav1.ConditionTrue {
		p.set(waiting(cmp.Or(ready, &metav1.Condition{Message: "It is not composed yet"}).Message))
		return nil
	}
	done, err := p.relay(ctx, composite)
	if done {
		p.set(condition(xpv1.TypeReady, true, xpv1.ReasonAvailable, ""))
	} else {
		p.set(waiting("The connection Secret is not written"))
	}
	return err
}

// releaseClaim deletes a claim's composite and connection Secret, and removes the claim's finalizer.
func (p *pass) releaseClaim(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.obj, xpv1.FinalizerClaim) {
		return nil
	}
	composites, err := p.composites()
	if err != nil {
		return err
	}
	// The claim may have been pointed elsewhere since its own composite was made.
	for name := range sets.New(p.ownName(), cmp.Or(xrd.ResourceRef(p.obj).Name, p.ownName())) {
		// The watch may not show one that was only just made.
		composite, err := composites.Fetch(ctx, "", name)
		if err != nil {
			return err
		}
		if composite == nil || !p.isBound(composite) {
			continue
		}
		if err := composites.Delete(ctx, composite); err != nil {
			return err
		}
		if (fieldpath.Path{"spec", "compositeDeletePolicy"}).Text(p.obj.Object) == xpv1.DeleteForeground {
			p.set(condition(xpv1.TypeReady, false, xpv1.ReasonDeleting, fmt.Sprintf("Waiting for %s to go", xrd.RefTo(composite))))
			return nil
		}
	}
	if err := p.unpublish(ctx, types.NamespacedName{}); err != nil {
		return err
	}
	return p.finalize(ctx, xpv1.FinalizerClaim)
}

// ownName is the name of the composite that is made for a claim. It is the same after a crash.
func (p *pass) ownName() string {
	return kube.DeriveName(p.obj.GetName(), kube.NameHash(string(p.obj.GetUID())))
}

// isBound checks the composite's claimRef, since anyone may write a claim that names a composite.
func (p *pass) isBound(composite *unstructured.Unstructured) bool {
	return xrd.ClaimRef(composite).Same(xrd.RefTo(p.stored))
}

func (p *pass) composites() (*served, error) {
	kind := p.kind.def.GetCompositeGroupVersionKind().GroupKind()
	if composites := p.lookup(kind); composites != nil {
		return composites, nil
	}
	return nil, fmt.Errorf("%s is not being served", kind)
}
