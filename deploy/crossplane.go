package deploy

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HasCrossplane reports whether the cluster has Crossplane, whose API compositions share. It
// shows in a CRD of Crossplane's that does not have Paddock's label.
func HasCrossplane(ctx context.Context, r client.Reader) (bool, error) {
	for _, name := range []string{"compositeresourcedefinitions.apiextensions.crossplane.io", "providers.pkg.crossplane.io"} {
		crd := &metav1.PartialObjectMetadata{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}
		switch err := r.Get(ctx, client.ObjectKey{Name: name}, crd); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, fmt.Errorf("looking for Crossplane: %w", err)
		case crd.Labels["app.kubernetes.io/part-of"] != "paddock":
			return true, nil
		}
	}
	return false, nil
}

// ForCompositions reports whether a file of Manifests must stay out of a cluster that has Crossplane.
func ForCompositions(path string) bool {
	return strings.HasPrefix(path, "crds/apiextensions.crossplane.io_") || strings.HasPrefix(path, "base/compose-")
}
