package engine

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/xrd"
)

// identify gives a patched object its name, its namespace and the metadata that ties it to its composite.
func (p *pass) identify(r *Resource) error {
	obj := r.Object
	if obj.GroupVersionKind() != r.Type {
		return errors.New("a patch cannot change apiVersion or kind")
	}
	for _, key := range []string{"name", "namespace"} {
		value, _, _ := fieldpath.Path{"metadata", key}.Get(obj.Object)
		if _, ok := value.(string); !ok && value != nil {
			return fmt.Errorf("metadata.%s must be a string", key)
		}
	}
	if err := p.place(r); err != nil {
		return err
	}
	if seen := r.Observed; seen != nil {
		if seen.GroupVersionKind().GroupKind() != r.Type.GroupKind() {
			return fmt.Errorf("its kind cannot change from %s to %s: give the template a new name", seen.GetKind(), r.Type.Kind)
		}
		// Renaming would delete the object, which a patch must not do as a side effect.
		if obj.GetName() != "" && obj.GetName() != seen.GetName() {
			p.warn(r.wrap(fmt.Errorf("keeps the name %q, and does not become %q", seen.GetName(), obj.GetName())))
		}
		obj.SetName(seen.GetName())
		obj.SetNamespace(cmp.Or(seen.GetNamespace(), obj.GetNamespace()))
	}
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	return p.stamp(r)
}

func (p *pass) place(r *Resource) error {
	obj, xr := r.Object, p.in.Composite
	switch scope := p.in.Scope(r.Type); {
	case scope == xpv1.ScopeCluster && xr.GetNamespace() != "":
		return fmt.Errorf("a namespaced composite cannot compose %s, which is cluster-scoped", r.Type.Kind)
	case scope == xpv1.ScopeCluster:
		obj.SetNamespace("")
	case xr.GetNamespace() != "":
		obj.SetNamespace(xr.GetNamespace())
	case scope == xpv1.ScopeNamespaced && obj.GetNamespace() == "":
		r.chosen[objectNamespace] = false
		if obj.SetNamespace(cmp.Or(r.baseNamespace, xr.Claim().Namespace)); obj.GetNamespace() == "" && r.Observed == nil {
			return fmt.Errorf("%s needs a namespace, and there is no claim to take one from: patch metadata.namespace", r.Type.Kind)
		}
	}
	return p.confine(r)
}

func (p *pass) stamp(r *Resource) error {
	obj, xr := r.Object, p.in.Composite
	root := cmp.Or(xr.GetLabels()[xpv1.LabelComposite], xr.GetName())
	if obj.GetGenerateName() == "" || !p.pipeline {
		obj.SetGenerateName(root + "-")
	}
	var errs []error
	set := func(field, key, value string, wanted bool) {
		if path := (fieldpath.Path{"metadata", field, key}); wanted {
			errs = append(errs, path.Set(obj.Object, value))
		} else {
			path.Delete(obj.Object)
		}
	}
	claim := xr.Claim()
	set("labels", xpv1.LabelComposite, root, true)
	set("labels", xpv1.LabelClaimName, claim.Name, claim.Name != "" || !p.pipeline)
	set("labels", xpv1.LabelClaimNamespace, claim.Namespace, claim.Name != "" || !p.pipeline)
	set("annotations", xpv1.AnnotationResourceName, r.Name, !p.Anonymous)
	set("annotations", corev1.LastAppliedConfigAnnotation, "", false)
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(xr, xr.GroupVersionKind())})
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", field); err != nil {
			errs = append(errs, fmt.Errorf("metadata.%s must hold only strings", field))
		}
	}
	return errors.Join(errs...)
}

// Ref returns where the object is or will be. It has no name if the object is new and held back.
func (r *Resource) Ref() xrd.Ref {
	if obj := cmp.Or(r.Object, r.Observed); obj != nil {
		return xrd.RefTo(obj)
	}
	return xrd.Ref{APIVersion: r.Type.GroupVersion().String(), Kind: r.Type.Kind}
}
