package router

import (
	"net/http"
	"path"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

const (
	serviceName = "sandbox-router-svc"
	// standInName is that of a Pod which exists only in these replies. No Sandbox is likely to have it.
	standInName = "router.paddock.dev"
	// standInSelector is the selector of Service agent-sandbox-system/sandbox-router-svc.
	standInSelector = "paddock.dev/router=stand-in"
	standInPort     = 8080
)

// TunnelPattern matches a port-forward to the stand-in.
const TunnelPattern = "/api/v1/namespaces/{namespace}/pods/" + standInName + "/portforward"

// LookupPatterns match the requests by which an SDK finds the router, among others. IsLookup tells them apart.
var LookupPatterns = []string{
	"GET /apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices",
	"GET /api/v1/namespaces/{namespace}/pods",
	"GET /api/v1/namespaces/{namespace}/pods/" + standInName,
}

// lookups are keyed by the last segment of the path.
var lookups = map[string]struct {
	selector string
	answer   func(namespace string) any
}{
	"endpointslices": {discoveryv1.LabelServiceName + "=" + serviceName, standInEndpoints},
	"pods": {standInSelector, func(namespace string) any {
		return corev1.PodList{APIVersion: "v1", Kind: "PodList", Items: []corev1.Pod{standIn(namespace)}}
	}},
	standInName: {"", func(namespace string) any { return standIn(namespace) }},
}

// IsLookup reports whether a request that matches LookupPatterns looks for the router.
func IsLookup(req *http.Request) bool {
	lookup, ok := lookups[path.Base(req.URL.Path)]
	return ok && req.URL.Query().Get("labelSelector") == lookup.selector && !req.URL.Query().Has("watch")
}

// Lookup answers a request that IsLookup accepts.
//
// An SDK looks for a Pod behind Service sandbox-router-svc, port-forwards to it, and sends no token
// inside. A real Pod there could not tell who calls. So these lookups find a stand-in, and the
// port-forward to it ends in Tunnel, where its token is known.
func (r *Router) Lookup(req *http.Request) (any, error) {
	if _, err := r.reviewer.Identify(req); err != nil {
		return nil, err
	}
	return lookups[path.Base(req.URL.Path)].answer(req.PathValue("namespace")), nil
}

func standIn(namespace string) corev1.Pod {
	return corev1.Pod{
		APIVersion: "v1", Kind: "Pod",
		Namespace: namespace, Name: standInName,
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "router", Ports: []corev1.ContainerPort{{ContainerPort: standInPort}}}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func standInEndpoints(namespace string) any {
	return discoveryv1.EndpointSliceList{
		APIVersion: discoveryv1.SchemeGroupVersion.String(), Kind: "EndpointSliceList",
		Items: []discoveryv1.EndpointSlice{{
			Namespace: namespace, Name: serviceName,
			AddressType: discoveryv1.AddressTypeIPv4,
			Endpoints: []discoveryv1.Endpoint{{
				Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
				TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: standInName},
			}},
		}},
	}
}
