package engine

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/transform"
	"paddock.dev/paddock/internal/compose/xrd"
)

// detail adds one connection detail of an observed object to a pass, if it is there.
type detail func(*pass, *Resource) error

func (c *compiler) detail(spec xpv1.ConnectionDetail, at *field.Path) detail {
	is := func(kind xpv1.ConnectionDetailType) bool { return spec.Type == "" || spec.Type == kind }
	switch {
	case is(xpv1.ConnectionDetailTypeFromValue) && spec.Name != nil && spec.Value != nil:
		return func(p *pass, _ *Resource) error {
			p.Details[*spec.Name] = []byte(*spec.Value)
			return nil
		}
	case is(xpv1.ConnectionDetailTypeFromConnectionSecretKey) && spec.FromConnectionSecretKey != nil:
		return func(p *pass, r *Resource) error {
			data, err := p.secretOf(r)
			if value, ok := data[*spec.FromConnectionSecretKey]; ok {
				p.Details[*cmp.Or(spec.Name, spec.FromConnectionSecretKey)] = value
			}
			return err
		}
	case is(xpv1.ConnectionDetailTypeFromFieldPath) && spec.Name != nil && spec.FromFieldPath != nil:
		path := c.path(*spec.FromFieldPath, at.Child("fromFieldPath"))
		return func(p *pass, r *Resource) error {
			value, found, err := path.Get(r.Observed.Object)
			if found {
				p.Details[*spec.Name], err = transform.Bytes(value)
			}
			return err
		}
	}
	c.fail(at, "needs fromConnectionSecretKey, or a name with value or fromFieldPath, as its type says")
	return nil
}

// secretOf returns the data of an object's connection Secret. A composed Secret is its own.
func (p *pass) secretOf(r *Resource) (map[string][]byte, error) {
	ref := xrd.SecretRef(r.Observed)
	itself := r.Observed.GetAPIVersion() == "v1" && r.Observed.GetKind() == "Secret"
	if itself {
		ref.Name = r.Observed.GetName()
	}
	if ref.Name == "" {
		return nil, nil
	}
	secret, err := p.in.Secret(ref)
	if secret == nil {
		return nil, err
	}
	// Outside the claim's namespace, the Secret must be the object's own, or the Composition's choice.
	// That is judged by what is rendered now, since the object may have been edited.
	own := itself || metav1.IsControlledBy(secret, r.Observed)
	rendered := guardedValues(r.Object)
	fixed := !r.chosen[secretName] && !r.chosen[secretNamespace] && rendered[secretName] == ref.Name &&
		cmp.Or(r.Observed.GetNamespace(), rendered[secretNamespace]) == ref.Namespace
	if !own && !fixed && !p.mayChoose(ref.Namespace) {
		return nil, fmt.Errorf("the Secret %s is in another namespace than the claim, and does not belong to %s", ref, xrd.RefTo(r.Observed))
	}
	return secret.Data, nil
}

type secretTemplate struct {
	name, namespace string
	patches         []patch
}

func (c *compiler) secretTemplate(spec *xpv1.SecretTemplate, at *field.Path) {
	c.secret = secretTemplate{spec.Name, spec.Namespace, c.patches(spec.Patches, nil, at)}
}

// publish keeps the details that the definition allows. A composite with no connection Secret
// of its own gets them in a composed one.
func (p *pass) publish() {
	if def := p.in.Definition; def != nil && len(def.GetConnectionSecretKeys()) > 0 {
		maps.DeleteFunc(p.Details, func(key string, _ []byte) bool { return !slices.Contains(def.GetConnectionSecretKeys(), key) })
	}
	xr := p.in.Composite
	name := xr.GetName() + "-connection-secret"
	existing := slices.IndexFunc(p.Obsolete, func(obj *unstructured.Unstructured) bool {
		return obj.GetAnnotations()[xpv1.AnnotationResourceName] == name
	})
	if xr.Legacy || len(p.Details) == 0 && (existing < 0 || len(p.Faults) == 0) {
		return
	}
	r := p.add(name)
	if existing >= 0 {
		r.Observed, r.Waiting = p.Obsolete[existing], ""
		p.Obsolete = slices.Delete(p.Obsolete, existing, existing+1)
	}
	ref := map[string]any{"name": p.secret.name, "namespace": p.secret.namespace}
	text := func(key string) string { return fieldpath.Path{key}.Text(ref) }
	var err error
	var chosen bool
	for _, patch := range p.secret.patches {
		before := text("namespace")
		if err = cmp.Or(err, patch.apply(xr.Object, ref, &p.written)); text("namespace") != before {
			chosen = p.isOpen(&patch)
		}
	}
	given := xrd.SecretRef(xr.Unstructured)
	r.start(NewSecret(types.NamespacedName{
		Namespace: cmp.Or(given.Namespace, text("namespace")),
		Name:      cmp.Or(given.Name, text("name"), xr.GetName()+"-connection"),
	}, p.Details), true)
	r.Err, r.chosen[objectNamespace] = err, chosen && given.Namespace == ""
}

// NewSecret returns a connection Secret.
func NewSecret(name types.NamespacedName, details map[string][]byte) *unstructured.Unstructured {
	data := map[string]any{}
	for key, value := range details {
		data[key] = base64.StdEncoding.EncodeToString(value)
	}
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": xpv1.SecretTypeConnection, "data": data}}
	secret.SetNamespace(name.Namespace)
	secret.SetName(name.Name)
	return secret
}
