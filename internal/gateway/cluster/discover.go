package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// remember is how long an answer about a cluster itself is reused.
	remember  = time.Minute
	cacheSize = 1024
)

// Resource is where a cluster serves a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Scope returns the namespace to use in a request: none, if the kind has none.
func (r Resource) Scope(namespace string) string {
	if r.Namespaced {
		return namespace
	}
	return ""
}

// Resolve finds a kind's resource. meta.IsNoMatchError tells if the cluster does not serve it.
// Unlike a RESTMapper it has a context, which holds the caller and the deadline.
func (c *Client) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if known, ok := c.kinds.Get(kind.GroupVersion()); ok {
		if resource, err := pick(known.([]metav1.APIResource), kind); err == nil {
			return resource, nil
		}
	}
	return c.Discover(ctx, kind)
}

// Discover is Resolve without the use of earlier answers.
func (c *Client) Discover(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	version := kind.GroupVersion()
	// Both become part of a path.
	if validation.IsDNS1123Label(version.Version) != nil || version.Group != "" && validation.IsDNS1123Subdomain(version.Group) != nil {
		return Resource{}, apierrors.NewBadRequest(fmt.Sprintf("%q is not an apiVersion, such as v1 or apps/v1", version))
	}
	var list metav1.APIResourceList
	if err := c.rest.Get().AbsPath(apiPath(version)).Do(ctx).Into(&list); err != nil && !apierrors.IsNotFound(err) {
		return Resource{}, fmt.Errorf("asking for the kinds of %s: %w", version, err)
	}
	c.kinds.Add(version, list.APIResources, remember)
	return pick(list.APIResources, kind)
}

func pick(served []metav1.APIResource, kind schema.GroupVersionKind) (Resource, error) {
	i := slices.IndexFunc(served, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return Resource{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	return Resource{kind.GroupVersion().WithResource(served[i].Name), served[i].Namespaced}, nil
}
