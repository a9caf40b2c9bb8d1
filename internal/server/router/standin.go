package router

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"paddock.dev/paddock/internal/reply"
)

const (
	serviceName = "sandbox-router-svc"
	// standInName is that of a Pod which exists only in these replies. No Sandbox is likely to have it.
	standInName = "router.paddock.dev"
	// standInSelector is the selector of Service agent-sandbox-system/sandbox-router-svc.
	standInSelector = "paddock.dev/router=stand-in"
	standInPort     = 8080
)

// BeforeKubernetes is Before for a handler of the Kubernetes API. It also serves the SDKs' tunnel.
//
// An SDK looks for a Pod behind Service sandbox-router-svc, port-forwards to it, and sends no token
// inside. A real Pod there could not tell who calls. So these look-ups find a stand-in, and the
// port-forward to it ends here, where its token is known.
func (r *Router) BeforeKubernetes(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", api)
	lookUp := func(pattern, selector string, answer func(namespace string) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			query := req.URL.Query()
			// A caller who is not known gets the API server's own refusal.
			if query.Get("labelSelector") != selector || query.Has("watch") || !r.knows(req) {
				api.ServeHTTP(w, req)
				return
			}
			reply.JSON(w, http.StatusOK, answer(req.PathValue("namespace")))
		})
	}
	const pods = "/api/v1/namespaces/{namespace}/pods"
	lookUp("GET /apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices", discoveryv1.LabelServiceName+"="+serviceName, standInEndpoints)
	lookUp("GET "+pods, standInSelector, func(namespace string) any {
		return corev1.PodList{APIVersion: "v1", Kind: "PodList", Items: []corev1.Pod{standIn(namespace)}}
	})
	lookUp("GET "+pods+"/"+standInName, "", func(namespace string) any { return standIn(namespace) })
	mux.HandleFunc(pods+"/"+standInName+"/portforward", r.tunnel)
	return r.Before(mux)
}

func (r *Router) knows(req *http.Request) bool {
	_, err := r.reviewer.Identify(req)
	return err == nil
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
