// Package objects applies, deletes and reads objects of any kind, given as YAML.
package objects

import (
	"cmp"
	"fmt"
	"io"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"paddock.dev/paddock/internal/manifest"
)

// Object is an object of any kind.
type Object = *unstructured.Unstructured

// quotation matches where the parser goes on to quote its input, which may be a Secret's.
var quotation = regexp.MustCompile(`(?s)(anchor|separator|map key|cannot decode|unsupported value)\b.*`)

// Parse reads at least one object. Each must have a name, and gets namespace if it has none.
func Parse(text io.Reader, namespace string) ([]Object, error) {
	all, err := read(text)
	if err != nil {
		return nil, err
	}
	for i, obj := range all {
		switch name := obj.GetName(); {
		case name == "":
			return nil, badRequest("object %d (%s) needs metadata.name, as a string", i+1, obj.GetKind())
		case content.IsPathSegmentName(name) != nil:
			return nil, badRequest("object %d (%s) cannot have the name %q", i+1, obj.GetKind(), name)
		}
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
	}
	return all, nil
}

func read(text io.Reader) ([]Object, error) {
	all, err := manifest.Read(text)
	if err != nil {
		return nil, badRequest("%s", quotation.ReplaceAllString(err.Error(), "$1"))
	}
	if len(all) == 0 {
		return nil, badRequest("the text holds no object")
	}
	for i, obj := range all {
		if _, err := schema.ParseGroupVersion(obj.GetAPIVersion()); err != nil {
			return nil, badRequest("object %d: %q is not an apiVersion, such as v1 or apps/v1", i+1, obj.GetAPIVersion())
		}
		// A namespace that YAML reads as a number must not pass for an absent one.
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "namespace")
		namespace, isText := value.(string)
		if value != nil && !isText {
			return nil, badRequest("object %d (%s): metadata.namespace must be a string: put it in quotes", i+1, obj.GetKind())
		}
		if err := CheckNamespace(namespace); err != nil {
			return nil, fmt.Errorf("object %d (%s): %w", i+1, obj.GetKind(), err)
		}
	}
	return all, nil
}

// CheckNamespace accepts the name of a namespace, or an empty string.
func CheckNamespace(name string) error {
	if problems := validation.IsDNS1123Label(name); name != "" && len(problems) > 0 {
		return badRequest("%.70q cannot name a namespace: %s", name, problems[0])
	}
	return nil
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

// about says which object an error concerns.
func about(obj Object, err error) error {
	return fmt.Errorf("%s %q: %w", obj.GetKind(), obj.GetName(), err)
}
