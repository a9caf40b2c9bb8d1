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

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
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

// WhoAmI returns the user that the cluster takes the client for.
func (c *Client) WhoAmI(ctx context.Context) (authenticationv1.UserInfo, error) {
	var review authenticationv1.SelfSubjectReview
	err := c.Create(ctx, &review)
	return review.Status.UserInfo, err
}
