package install

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"paddock.dev/paddock/internal/manifest"
)

//go:embed manifests/*.yaml
var manifests embed.FS

// objects are manifests on their way to the API server.
type objects []*unstructured.Unstructured

func readObjects(files fs.FS, paths ...string) (objects, error) {
	var all objects
	for _, path := range paths {
		file, err := files.Open(path)
		if err != nil {
			return nil, err
		}
		more, err := manifest.Read(file)
		file.Close()
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		all = append(all, more...)
	}
	return all, nil
}

// edit changes the first object of a kind through its Go type.
func edit[T any](all objects, kind string, change func(*T)) error {
	obj := all[slices.IndexFunc(all, func(obj *unstructured.Unstructured) bool { return obj.GetKind() == kind })]
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, &typed, true); err != nil {
		return fmt.Errorf("reading %s: %w", describe(obj), err)
	}
	change(&typed)
	changed, err := untyped(&typed)
	obj.Object = changed.Object
	return err
}

// untyped takes an object whose kind is set, and leaves out its status.
func untyped(obj any) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	delete(fields, "status")
	return &unstructured.Unstructured{Object: fields}, err
}
