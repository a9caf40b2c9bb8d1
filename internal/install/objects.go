// Package install puts Paddock in a cluster: the operator, which reconciles an
// Installation, and the calls that deploy and remove the operator itself.
package install

import (
	"embed"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
)

//go:embed manifests/*.yaml
var manifests embed.FS

// objects are manifests on their way to the API server.
type objects = []*unstructured.Unstructured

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

const (
	operatorName = "paddock-operator"
	serverName   = deploy.ServerAccount
	nodeName     = "paddock-node"

	// managedLabel is operatorName on every object that the operator manages, and so may prune.
	managedLabel = "app.kubernetes.io/managed-by"
	// componentLabel is serverName or nodeName on their Pods.
	componentLabel = "app.kubernetes.io/name"
	// digestAnnotation identifies what was last applied to a child.
	digestAnnotation = "paddock.dev/digest"

	finalizer = "paddock.dev/uninstall"

	crdKind         = "CustomResourceDefinition"
	installationCRD = "installations.paddock.dev"
)

var installationKey = client.ObjectKey{Name: paddockv1.InstallationName}

// Release is a version of Paddock, and the image that holds it.
type Release struct{ Version, Image string }

func isManaged(obj client.Object) bool { return obj.GetLabels()[managedLabel] == operatorName }

// describe names a child, which is unstructured or only metadata, and tells it from the others.
func describe(obj client.Object) string {
	return fmt.Sprintf("%s %q", obj.GetObjectKind().GroupVersionKind().Kind, path.Join(obj.GetNamespace(), obj.GetName()))
}
