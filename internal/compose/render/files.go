package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	kjson "sigs.k8s.io/json"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/xrd"
)

func (f Files) all() []*unstructured.Unstructured {
	return slices.Concat(f.Extra, f.Observed, f.Composite, f.Composition, f.Definition)
}

// contents says what a file has, for a message.
func contents(objects []*unstructured.Unstructured) string {
	var kinds []string
	for _, obj := range objects {
		kinds = append(kinds, strconv.Quote(obj.GetAPIVersion()+" "+obj.GetKind()))
	}
	return cmp.Or(strings.Join(kinds, ", "), "nothing")
}

// decodeAll returns the objects of a kind, and warns of fields that it does not have.
func decodeAll[T any](r *Result, objects []*unstructured.Unstructured, kind string) ([]T, error) {
	var all []T
	for _, obj := range objects {
		if obj.GetKind() != kind {
			continue
		}
		data, err := obj.MarshalJSON()
		if err != nil {
			return nil, err
		}
		var typed T
		unknown, err := kjson.UnmarshalStrict(data, &typed)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", xrd.RefTo(obj), err)
		}
		for _, err := range unknown {
			// The API server accepts metadata in a step's input too.
			if field, ok := errors.AsType[kjson.FieldError](err); !ok || !strings.HasSuffix(field.FieldPath(), ".input.metadata") {
				r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %v", xrd.RefTo(obj), err))
			}
		}
		all = append(all, typed)
	}
	return all, nil
}

func (r *Result) composition(files Files) (*xpv1.Composition, error) {
	all, err := decodeAll[xpv1.Composition](r, files.Composition, xpv1.CompositionKind)
	if err != nil {
		return nil, err
	}
	if len(all) != 1 {
		return nil, fmt.Errorf("the second file must hold one Composition; it has %s", contents(files.Composition))
	}
	return &all[0], nil
}

// definition returns the definition that a Composition is for, or nil if none was given.
func (r *Result) definition(files Files, composition *xpv1.Composition) (*xrd.Definition, error) {
	all, err := decodeAll[xpv1.CompositeResourceDefinition](r, slices.Concat(files.Definition, files.Composition), xpv1.CompositeResourceDefinitionKind)
	if err != nil {
		return nil, err
	}
	want := composition.Spec.CompositeTypeRef
	for _, d := range all {
		if xpv1.TypeReferenceTo(d.GetCompositeGroupVersionKind()) != want {
			continue
		}
		if d.APIVersion == xpv1.Group+"/v2" {
			d.Spec.Scope = cmp.Or(d.Spec.Scope, xpv1.ScopeNamespaced)
		}
		d.Spec.Scope = cmp.Or(d.Spec.Scope, xpv1.ScopeLegacyCluster)
		return xrd.New(&d)
	}
	if files.Definition != nil {
		return nil, fmt.Errorf("--xrd does not define %s %s, which the Composition is for", want.APIVersion, want.Kind)
	}
	return nil, nil
}

// composite returns the composite as the controller would first see it.
func (r *Result) composite(files Files, composition *xpv1.Composition, def *xrd.Definition) (xrd.Composite, error) {
	want := composition.Spec.CompositeTypeRef
	// Without a definition, a claim is known by the customary names.
	isClaim := func(kind string) bool { return "X"+kind == want.Kind || "Composite"+kind == want.Kind }
	if def != nil {
		isClaim = func(kind string) bool { return kind == def.GetClaimGroupVersionKind().Kind }
	}
	matches := slices.DeleteFunc(slices.Clone(files.Composite), func(obj *unstructured.Unstructured) bool {
		return obj.GetAPIVersion() != want.APIVersion || obj.GetKind() != want.Kind && !isClaim(obj.GetKind())
	})
	if len(matches) != 1 {
		return xrd.Composite{}, fmt.Errorf("the first file must hold one %s %s, or its claim (see --xrd); it has %s", want.APIVersion, want.Kind, contents(files.Composite))
	}
	obj := matches[0].DeepCopy()
	if obj.GetName() == "" {
		return xrd.Composite{}, errors.New("the composite or claim needs a metadata.name that is a string")
	}
	claimed := obj.GetKind() != want.Kind
	if claimed || def != nil && def.Spec.Scope == xpv1.ScopeNamespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), files.Namespace))
	} else if def != nil {
		obj.SetNamespace("")
	}
	if def != nil {
		crd := def.Composite
		if claimed {
			crd = def.Claim
		}
		for _, path := range xrd.Conform(obj.Object, crd) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the schema of %s drops %s", obj.GetKind(), path))
		}
	}
	if claimed {
		claim := obj
		obj = xrd.CompositeFor(claim, nil, claim.GroupVersionKind().GroupVersion().WithKind(want.Kind), cmp.Or(xrd.ResourceRef(claim).Name, claim.GetName()))
		obj.SetUID(claim.GetUID())
		if status, ok := claim.Object["status"]; ok {
			obj.Object["status"] = status
		}
	}
	xr := xrd.Guess(obj)
	if def != nil {
		xr = def.Wrap(obj)
	}
	if selector := labels.Set(xr.Selector("compositionSelector")); !labels.SelectorFromValidatedSet(selector).Matches(labels.Set(composition.Labels)) {
		return xr, fmt.Errorf("the Composition lacks the labels that compositionSelector asks for: %s", selector)
	}
	return xr, xr.Configure(&composition.Spec)
}

// observed picks out the composed objects. For anonymous templates they come in the order of the
// composite's references, or else of the file.
func observed(objects []*unstructured.Unstructured, xr xrd.Composite, anonymous bool) []*unstructured.Unstructured {
	refs := xr.ResourceRefs()
	if !anonymous || len(refs) == 0 {
		return slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool {
			if anonymous {
				return obj.GetKind() == "EnvironmentConfig" || obj.Object["type"] == xpv1.SecretTypeConnection
			}
			return obj.GetAnnotations()[xpv1.AnnotationResourceName] == ""
		})
	}
	ordered := make([]*unstructured.Unstructured, len(refs))
	for _, obj := range objects {
		if i := slices.IndexFunc(refs, xrd.RefTo(obj).Same); i >= 0 {
			ordered[i] = obj
		}
	}
	return ordered
}

func findSecret(secrets []corev1.Secret, name types.NamespacedName) *corev1.Secret {
	for _, secret := range secrets {
		if secret.Name == name.Name && secret.Namespace == name.Namespace {
			data := map[string][]byte{}
			maps.Copy(data, secret.Data)
			for key, text := range secret.StringData {
				data[key] = []byte(text)
			}
			secret.Data = data
			return &secret
		}
	}
	return nil
}
