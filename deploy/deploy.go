// Package deploy holds the manifests that a cluster needs before Paddock can run in it.
package deploy

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/manifest"
)

const (
	// Namespace holds Paddock's own objects.
	Namespace = "paddock-system"
	// ServerAccount is the ServiceAccount, in Namespace, that the server runs as.
	ServerAccount = "paddock-server"
)

// Manifests holds the CRDs under crds/, and everything else under base/.
//
//go:embed crds/*.yaml base/*.yaml
var Manifests embed.FS

// Apply applies every manifest on the server side, and returns once the CRDs are served.
// On a cluster that has Crossplane, it leaves out those for compositions.
func Apply(ctx context.Context, cfg *rest.Config) error {
	c, err := kube.NewClient(cfg)
	if err != nil {
		return err
	}
	crossplane, err := HasCrossplane(ctx, c)
	if err != nil {
		return err
	}
	if crossplane {
		log.FromContext(ctx).Info("Leaving compositions out: this cluster has Crossplane")
	}
	objects, err := Load(func(path string) bool { return crossplane && ForCompositions(path) })
	if err != nil {
		return err
	}
	// Namespaces and CRDs are among the cluster's objects, so those go first.
	for _, clusterScoped := range []bool{true, false} {
		group, ctx := errgroup.WithContext(ctx)
		for _, obj := range objects {
			if (obj.GetNamespace() == "") == clusterScoped {
				group.Go(func() error { return apply(ctx, c, obj.DeepCopy()) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func apply(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	name := fmt.Sprintf("%s %q", obj.GetKind(), obj.GetName())
	err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("paddock"), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("applying %s: %w", name, err)
	}
	if obj.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	if err := awaitDiscovery(ctx, c, obj); err != nil {
		return fmt.Errorf("waiting for %s: %w", name, err)
	}
	return nil
}

// awaitDiscovery polls, since discovery lags a CRD's Established condition and cannot be watched.
func awaitDiscovery(ctx context.Context, c client.Client, crd *unstructured.Unstructured) error {
	resource := schema.ParseGroupResource(crd.GetName()).WithVersion("")
	return wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := c.RESTMapper().KindFor(resource)
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return true, err
	})
}

// Load returns the objects of Manifests, except those in the files that skip selects.
func Load(skip func(path string) bool) ([]*unstructured.Unstructured, error) {
	paths, err := fs.Glob(Manifests, "*/*.yaml")
	if err != nil {
		return nil, err
	}
	return manifest.ReadFS(Manifests, slices.DeleteFunc(paths, skip)...)
}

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
