package kubeproxy

import (
	"context"
	"net/http"
	"net/http/httputil"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
)

// AuthorizePath admits the callers who may get a request's path, which RBAC names in nonResourceURLs.
func AuthorizePath(reviewer *auth.Reviewer, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if err := reviewer.CheckPath(req); err != nil {
			httpjson.WriteStatus(w, err)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// NodeMetrics fetches the Prometheus metrics of the node in the path. A scraper then needs no right
// to nodes/proxy, which would let it into every sandbox.
type NodeMetrics struct{ Nodes *nodeapi.Dialer }

func (m NodeMetrics) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	target, err := m.Nodes.MetricsURL(req.Context(), req.PathValue("node"))
	if err != nil {
		httpjson.WriteStatus(w, err)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: m.Nodes.TLS, DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = target, ""
			// Above all, a node does not get the caller's token.
			r.Out.Header = http.Header{"Accept": req.Header["Accept"], "Accept-Encoding": req.Header["Accept-Encoding"]}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			httpjson.WriteStatus(w, apierrors.NewServiceUnavailable("cannot reach the node: "+err.Error()))
		},
	}
	proxy.ServeHTTP(w, req)
}

// PodMetrics stands in for metrics-server, as far as "kubectl top pod" needs, on Paddock nodes.
type PodMetrics struct {
	// Cache reads Pods and Nodes.
	Cache    client.Reader
	Nodes    *nodeapi.Dialer
	Reviewer *auth.Reviewer
}

// PodMetricsPatterns match the Pods of metrics.k8s.io.
var PodMetricsPatterns = []string{
	"GET /apis/metrics.k8s.io/v1beta1/pods",
	"GET /apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods",
	"GET /apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods/{name}",
}

// IsKubectlTop reports whether a request comes from "kubectl top pod", which first looks for the
// group in /apis. No other client is told of the group, since only part of it is served.
func IsKubectlTop(req *http.Request) bool {
	return strings.HasSuffix(req.Header.Get("Kubectl-Command"), " top pod")
}

// Answer serves PodMetricsPatterns and /apis.
func (m PodMetrics) Answer(req *http.Request) (any, error) {
	if req.URL.Path == "/apis" {
		version := metav1.GroupVersionForDiscovery{GroupVersion: metrics.SchemeGroupVersion.String(), Version: metrics.SchemeGroupVersion.Version}
		return metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: metrics.GroupName, Versions: []metav1.GroupVersionForDiscovery{version}}}}, nil
	}
	only := client.ObjectKey{Namespace: req.PathValue("namespace"), Name: req.PathValue("name")}
	action := auth.Action{Verb: "get", Group: metrics.GroupName, Resource: "pods", Namespace: only.Namespace, Name: only.Name}
	if only.Name == "" {
		action.Verb = "list"
	}
	if _, err := m.Reviewer.Check(req, action); err != nil {
		return nil, err
	}
	selector, err := labels.Parse(req.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	items, err := m.measure(req.Context(), only, selector)
	switch {
	case err != nil:
		return nil, err
	case only.Name == "":
		return metrics.PodMetricsList{TypeMeta: metricsKind("PodMetricsList"), Items: items}, nil
	case len(items) == 0:
		return nil, apierrors.NewNotFound(metrics.Resource("pods"), only.Name)
	}
	return items[0], nil
}

func (m PodMetrics) measure(ctx context.Context, only client.ObjectKey, selector labels.Selector) ([]metrics.PodMetrics, error) {
	var nodes corev1.NodeList
	if err := m.Cache.List(ctx, &nodes, client.MatchingLabels{paddockv1.NodeLabel: "true"}); err != nil {
		return nil, err
	}
	items := []metrics.PodMetrics{}
	for _, node := range nodes.Items {
		measured, err := m.Nodes.Usage(ctx, node.Name, only)
		if err != nil {
			return nil, err
		}
		for key, usage := range measured {
			var pod corev1.Pod
			if m.Cache.Get(ctx, key, &pod) == nil && selector.Matches(labels.Set(pod.Labels)) {
				items = append(items, podMetrics(&pod, usage))
			}
		}
	}
	return items, nil
}

// podMetrics charges the first container with everything, as one kernel runs them all.
func podMetrics(pod *corev1.Pod, usage nodeapi.Usage) metrics.PodMetrics {
	return metrics.PodMetrics{
		TypeMeta:  metricsKind("PodMetrics"),
		Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels,
		Timestamp: metav1.NewTime(usage.Time),
		Window:    metav1.Duration{Duration: nodeapi.UsageWindow},
		Containers: []metrics.ContainerMetrics{{Name: pod.Spec.Containers[0].Name, Usage: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewScaledQuantity(int64(usage.Cores*1e6), resource.Micro),
			corev1.ResourceMemory: *resource.NewQuantity(int64(usage.MemoryBytes), resource.BinarySI),
		}}},
	}
}

func metricsKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metrics.SchemeGroupVersion.String(), Kind: kind}
}
