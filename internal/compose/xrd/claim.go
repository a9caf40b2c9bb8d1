package xrd

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

var (
	// unshared are the fields of spec that belong to one side, even if a schema lets the other have them.
	unshared = []string{"resourceRef", "compositeDeletePolicy", "writeConnectionSecretToRef", "claimRef", "resourceRefs"}
	// selection goes from a claim to its composite, and never back.
	selection = []string{"compositionRef", "compositionSelector", "compositionRevisionRef", "compositionRevisionSelector", "compositionUpdatePolicy"}
)

// CompositeFor returns the fields that a claim gives its composite, which may not exist yet.
func CompositeFor(claim, existing *unstructured.Unstructured, gvk schema.GroupVersionKind, name string) *unstructured.Unstructured {
	spec := part(claim, "spec", unshared)
	spec["claimRef"] = RefTo(claim).Value()
	composite := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	composite.SetGroupVersionKind(gvk)
	composite.SetName(name)

	own := labels.Merge(claim.GetLabels(), labels.Set{xpv1.LabelClaimName: claim.GetName(), xpv1.LabelClaimNamespace: claim.GetNamespace()})
	// It names and selects composed objects, so it is not the claim's to choose.
	delete(own, xpv1.LabelComposite)
	composite.SetLabels(own)

	annotations := labels.Merge(claim.GetAnnotations(), externalName(existing))
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	if len(annotations) > 0 {
		composite.SetAnnotations(annotations)
	}
	return composite
}

// Reflect returns a claim with what it takes from its composite: the external name, the status,
// and the fields of spec that it lacks. The composite must have the claim's latest changes, or
// a field that was removed would return.
func Reflect(claim, composite *unstructured.Unstructured) *unstructured.Unstructured {
	claim = claim.DeepCopy()
	if name := externalName(composite); name != nil {
		claim.SetAnnotations(labels.Merge(claim.GetAnnotations(), name))
	}
	if spec, ok := claim.Object["spec"].(map[string]any); ok {
		fill(spec, part(composite, "spec", slices.Concat(unshared, selection)))
	}
	status := part(composite, "status", []string{"conditions", "connectionDetails"})
	own, _ := claim.Object["status"].(map[string]any)
	for _, key := range []string{"conditions", "connectionDetails"} {
		if value, ok := own[key]; ok {
			status[key] = value
		}
	}
	claim.Object["status"] = status
	return claim
}

func externalName(composite *unstructured.Unstructured) labels.Set {
	if composite == nil || composite.GetAnnotations()[xpv1.AnnotationExternalName] == "" {
		return nil
	}
	return labels.Set{xpv1.AnnotationExternalName: composite.GetAnnotations()[xpv1.AnnotationExternalName]}
}

// part returns a copy of an object's spec or status without some keys.
func part(obj *unstructured.Unstructured, name string, without []string) map[string]any {
	fields, ok := obj.Object[name].(map[string]any)
	if !ok {
		return map[string]any{}
	}
	fields = runtime.DeepCopyJSON(fields)
	maps.DeleteFunc(fields, func(key string, _ any) bool { return slices.Contains(without, key) })
	return fields
}

func fill(target, source map[string]any) {
	for key, value := range source {
		existing, present := target[key]
		if !present {
			target[key] = value
		} else if existing, ok := existing.(map[string]any); ok {
			nested, _ := value.(map[string]any)
			fill(existing, nested)
		}
	}
}
