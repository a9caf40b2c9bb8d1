package engine

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
)

// A Composition may use any namespace, but a claim's author must not be able to choose one. So a
// pass records which of these fields got a value that the author was free to choose.
const (
	objectNamespace = iota
	secretNamespace
	secretName
)

var guarded = [...]fieldpath.Path{
	objectNamespace: {"metadata", "namespace"},
	secretNamespace: {"spec", "writeConnectionSecretToRef", "namespace"},
	secretName:      {"spec", "writeConnectionSecretToRef", "name"},
}

type chosenFields [len(guarded)]bool

// assigned returns the fields of the composite that a claim's author cannot choose.
func (p *pass) assigned() []fieldpath.Path {
	paths := []fieldpath.Path{{"metadata", "uid"}, {"metadata", "labels", xpv1.LabelClaimNamespace}, guarded[secretNamespace]}
	if p.in.Composite.Nested() {
		// The outer composite's patches may have taken the others from the claim.
		return paths
	}
	return append(paths, fieldpath.Path{"spec", "claimRef", "namespace"}, guarded[secretName])
}

func guardedValues(obj *unstructured.Unstructured) (values [len(guarded)]string) {
	for i, path := range guarded {
		values[i] = path.Text(obj.Object)
	}
	return values
}

func (p *pass) trackChoices(r *Resource, patch *patch, before [len(guarded)]string) {
	for i, value := range guardedValues(r.Object) {
		if value != before[i] {
			r.chosen[i] = p.isOpen(patch)
		}
	}
}

// isOpen reports whether a claim's author can choose a patch's value.
func (p *pass) isOpen(patch *patch) bool {
	switch {
	case patch.closed:
		return false
	case patch.source == environment:
		return p.openEnvironment
	case p.in.Composite.GetNamespace() != "":
		// Its author wrote the composite itself.
		return true
	}
	return slices.ContainsFunc(patch.from, func(from fieldpath.Path) bool {
		return !slices.ContainsFunc(p.assigned(), func(path fieldpath.Path) bool { return slices.Equal(path, from) })
	})
}

func (p *pass) confine(r *Resource) error {
	for _, field := range []int{objectNamespace, secretNamespace} {
		if namespace := guarded[field].Text(r.Object.Object); r.chosen[field] && namespace != "" && !p.mayChoose(namespace) {
			return fmt.Errorf("a claim in namespace %q cannot choose %q for %s", p.in.Composite.Tenant(), namespace, guarded[field])
		}
	}
	return nil
}

// mayChoose reports whether a namespace is the claim's own, or one that its composite made.
func (p *pass) mayChoose(namespace string) bool {
	own := p.in.Composite.Tenant()
	return own == "" || own == namespace || slices.ContainsFunc(p.in.Observed, func(obj *unstructured.Unstructured) bool {
		return obj != nil && obj.GetAPIVersion() == "v1" && obj.GetKind() == "Namespace" && obj.GetName() == namespace
	})
}
