// Package cluster connects to Kubernetes clusters on behalf of callers, and keeps the list of them.
//
// A caller's token goes to our own API server and nowhere else. Any other cluster is asked with its
// stored credentials, which only ever serve to impersonate the caller.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldManager owns the fields that are written through a Client.
const FieldManager = "paddock-gateway"

// Client is a connection to one cluster. Its typed methods know the kinds that make up an app.
type Client struct {
	client.Client

	rest  *rest.RESTClient
	kinds *cache.LRUExpireCache // What discovery said, by API version.
}

// Connect returns a client that acts with the credentials of config. It makes no request.
func Connect(config *rest.Config) (*Client, error) {
	return connect(config, func(next http.RoundTripper) http.RoundTripper { return next })
}

func connect(config *rest.Config, identify func(http.RoundTripper) http.RoundTripper) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.GroupVersion = &corev1.SchemeGroupVersion // Only to decode a Status.
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	httpClient := &http.Client{
		Transport: identify(transport),
		// The transport would add credentials for whichever host a redirect named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("redirects are not followed") },
	}
	untyped, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	typed, err := client.New(config, client.Options{HTTPClient: httpClient, Scheme: scheme.Scheme, Mapper: builtInKinds(), FieldOwner: FieldManager})
	if err != nil {
		return nil, err
	}
	return &Client{Client: typed, rest: untyped, kinds: cache.NewLRUExpireCache(cacheSize)}, nil
}

// builtInKinds saves asking a cluster about kinds that every cluster has.
func builtInKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for version, kinds := range map[schema.GroupVersion][]string{
		corev1.SchemeGroupVersion:        {"ConfigMap", "PersistentVolumeClaim", "Pod", "Secret", "Service"},
		appsv1.SchemeGroupVersion:        {"Deployment", "StatefulSet"},
		autoscalingv1.SchemeGroupVersion: {"HorizontalPodAutoscaler"},
		autoscalingv2.SchemeGroupVersion: {"HorizontalPodAutoscaler"},
		batchv1.SchemeGroupVersion:       {"Job"},
		networkingv1.SchemeGroupVersion:  {"Ingress"},
	} {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), meta.RESTScopeNamespace)
		}
	}
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), meta.RESTScopeRoot)
	return mapper
}

// Request begins a request for a resource. An empty namespace means none, or all.
func (c *Client) Request(method string, resource schema.GroupVersionResource, namespace string) *rest.Request {
	return c.rest.Verb(method).AbsPath(apiPath(resource.GroupVersion())).NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}

// Body makes a request, and returns the reply as it came.
func Body(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	body, _ := result.Raw() // Its error lacks the server's reason.
	return body, result.Error()
}

// Protobuf makes a request for a built-in kind, and returns the reply's message undecoded.
func Protobuf(ctx context.Context, request *rest.Request) ([]byte, error) {
	body, err := Body(ctx, request.SetHeader("Accept", runtime.ContentTypeProtobuf))
	if err != nil {
		return nil, err
	}
	var envelope runtime.Unknown
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	if err := runtime.DecodeInto(info.Serializer, body, &envelope); err != nil {
		return nil, fmt.Errorf("reading the API server's reply: %w", err)
	}
	return envelope.Raw, nil
}

// WhoAmI returns the user that the cluster authenticates the client as.
func (c *Client) WhoAmI(ctx context.Context) (authenticationv1.UserInfo, error) {
	var review authenticationv1.SelfSubjectReview
	err := c.Create(ctx, &review)
	return review.Status.UserInfo, err
}

const (
	// cacheTTL is how long discovery and impersonation checks are cached.
	cacheTTL  = time.Minute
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
	c.kinds.Add(version, list.APIResources, cacheTTL)
	return pick(list.APIResources, kind)
}

func pick(served []metav1.APIResource, kind schema.GroupVersionKind) (Resource, error) {
	i := slices.IndexFunc(served, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return Resource{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	return Resource{kind.GroupVersion().WithResource(served[i].Name), served[i].Namespaced}, nil
}
