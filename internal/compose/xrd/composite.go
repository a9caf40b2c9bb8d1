package xrd

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
)

// Ref points at an object. In resourceRefs, one with no name keeps an anonymous template's place.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// RefTo returns a reference to obj.
func RefTo(obj *unstructured.Unstructured) Ref {
	return Ref{obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName()}
}

// GVK returns the type that is referred to.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Same reports whether two references are to one object, at whatever version.
func (r Ref) Same(other Ref) bool {
	return r.Name == other.Name && r.Namespace == other.Namespace && r.GVK().GroupKind() == other.GVK().GroupKind()
}

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// Value returns the reference as JSON.
func (r Ref) Value() map[string]any {
	value := map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind}
	if r.Namespace != "" {
		value["namespace"] = r.Namespace
	}
	if r.Name != "" {
		value["name"] = r.Name
	}
	return value
}

func refAt(value any, path ...fieldpath.Segment) Ref {
	text := func(key string) string { return append(fieldpath.Path(path), key).Text(value) }
	return Ref{text("apiVersion"), text("kind"), text("namespace"), text("name")}
}

// ClaimRef returns the claim that a composite is bound to. Its name is empty if there is none.
func ClaimRef(composite *unstructured.Unstructured) Ref {
	return refAt(composite.Object, "spec", "claimRef")
}

// ResourceRef returns the composite that a claim names. Its name is empty if there is none.
func ResourceRef(claim *unstructured.Unstructured) Ref {
	return refAt(claim.Object, "spec", "resourceRef")
}

// SecretRef returns the connection Secret that any object names. A namespaced object's is beside it.
func SecretRef(obj *unstructured.Unstructured) types.NamespacedName {
	ref := refAt(obj.Object, "spec", "writeConnectionSecretToRef")
	return types.NamespacedName{Namespace: cmp.Or(obj.GetNamespace(), ref.Namespace), Name: ref.Name}
}

// Conditions returns any object's conditions, leaving out those of another shape.
func Conditions(obj *unstructured.Unstructured) []metav1.Condition {
	value, _, _ := fieldpath.Path{"status", "conditions"}.Get(obj.Object)
	items, _ := value.([]any)
	var conditions []metav1.Condition
	for _, item := range items {
		var condition metav1.Condition
		if fields, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &condition) == nil {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// Composite is a composite resource.
type Composite struct {
	*unstructured.Unstructured

	// Legacy composites have claims, and their injected fields in spec and not in spec.crossplane.
	Legacy bool
}

// Wrap returns one of the definition's composites.
func (d *Definition) Wrap(obj *unstructured.Unstructured) Composite {
	return Composite{obj, d.Spec.Scope == xpv1.ScopeLegacyCluster}
}

// Guess returns a composite whose definition is not at hand.
func Guess(obj *unstructured.Unstructured) Composite {
	_, modern, _ := fieldpath.Path{"spec", "crossplane"}.Get(obj.Object)
	return Composite{obj, !modern && obj.GetNamespace() == ""}
}

// Clone returns a deep copy.
func (c Composite) Clone() Composite { return Composite{c.DeepCopy(), c.Legacy} }

// Injected returns the path of one of the fields that every composite has.
func (c Composite) Injected(path ...fieldpath.Segment) fieldpath.Path {
	if c.Legacy {
		return slices.Concat(fieldpath.Path{"spec"}, path)
	}
	return slices.Concat(fieldpath.Path{"spec", "crossplane"}, path)
}

// Selector returns the labels of compositionSelector or compositionRevisionSelector, or nil.
func (c Composite) Selector(field string) map[string]string {
	value, _, _ := c.Injected(field).Get(c.Object)
	selector, _ := value.(map[string]any)
	labels, _, _ := unstructured.NestedStringMap(selector, "matchLabels")
	return labels
}

// ResourceRefs returns what the composite is made of. A namespaced one has nothing elsewhere.
func (c Composite) ResourceRefs() []Ref {
	value, _, _ := c.Injected("resourceRefs").Get(c.Object)
	items, _ := value.([]any)
	refs := make([]Ref, len(items))
	for i, item := range items {
		refs[i] = refAt(item)
		refs[i].Namespace = cmp.Or(c.GetNamespace(), refs[i].Namespace)
	}
	return refs
}

// SetResourceRefs records what the composite is made of.
func (c Composite) SetResourceRefs(refs []Ref) error {
	items := make([]any, len(refs))
	for i, ref := range refs {
		items[i] = ref.Value()
	}
	return c.Injected("resourceRefs").Set(c.Object, items)
}

// Nested reports whether something else writes the composite's spec, as an outer composite does.
func (c Composite) Nested() bool { return metav1.GetControllerOfNoCopy(c) != nil }

// Claim returns the claim behind the composite, or behind the one that it is nested in.
func (c Composite) Claim() types.NamespacedName {
	var ref Ref
	if c.Legacy && !c.Nested() {
		ref = ClaimRef(c.Unstructured)
	}
	labels := c.GetLabels()
	return types.NamespacedName{
		Namespace: cmp.Or(ref.Namespace, labels[xpv1.LabelClaimNamespace]),
		Name:      cmp.Or(ref.Name, labels[xpv1.LabelClaimName]),
	}
}

// Restore puts back the keys that patches have removed from what others write, who would only
// write them again: the metadata and, with a claim or an outer composite, the spec.
func (c Composite) Restore(before Composite) {
	keys := []string{"metadata"}
	if before.Nested() || before.Claim().Name != "" {
		keys = append(keys, "spec")
	}
	for _, key := range keys {
		fill(c.Object, map[string]any{key: part(before.Unstructured, key, nil)})
	}
}

// Tenant returns the namespace of whoever asked for the composite, or "" if an administrator did.
func (c Composite) Tenant() string { return cmp.Or(c.GetNamespace(), c.Claim().Namespace) }

// Configure fills in what a composite gets before it is composed: its label, and the name of its
// connection Secret.
func (c Composite) Configure(composition *xpv1.CompositionSpec) error {
	if label := (fieldpath.Path{"metadata", "labels", xpv1.LabelComposite}); label.Text(c.Object) == "" {
		if err := label.Set(c.Object, c.GetName()); err != nil {
			return err
		}
	}
	namespace := composition.WriteConnectionSecretsToNamespace
	if !c.Legacy || namespace == nil || SecretRef(c.Unstructured).Name != "" {
		return nil
	}
	name := cmp.Or(string(c.GetUID()), c.GetName())
	return c.Injected("writeConnectionSecretToRef").Set(c.Object, map[string]any{"namespace": *namespace, "name": name})
}
