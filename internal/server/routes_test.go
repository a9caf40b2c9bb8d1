package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// echo stands for an adapter, and replies with the path that it was given.
var echo = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.URL.Path) })

func fullTable() []route {
	return routeTable(handlers{echo, echo, echo, echo, echo, echo, echo, echo, echo, echo, echo, echo, echo, echo, echo}, "boxes.example:8443")
}

const (
	sandboxPath = "/apis/agents.x-k8s.io/v1beta1/namespaces/n/sandboxes/a"
	podsPath    = "/api/v1/namespaces/n/pods"
)

// routingCases give the route that serves a request on each listener. "" is 404.
var routingCases = []struct{ request, header, tls, plain, probe, console string }{
	{request: "GET /", header: "Host: 80-a.boxes.example", tls: "E2B traffic", plain: "E2B traffic", console: "Kubernetes API"},
	{request: "GET /", header: "X-Sandbox-Id: a", tls: "router", plain: "router", console: "Kubernetes API"},
	{request: "GET /files?path=a", tls: "E2B signed URLs", plain: "E2B signed URLs", console: "Kubernetes API"},
	{request: "GET /v2/sandboxes", tls: "E2B API", plain: "E2B API", console: "Kubernetes API"},
	{request: "POST /sandboxes", tls: "E2B API", plain: "E2B API", console: "Kubernetes API"},
	{request: "POST /mcp", tls: "MCP", plain: "MCP", console: "Kubernetes API"},
	{request: "GET /console/api/apis", tls: "console", plain: "console", console: "Kubernetes API"},
	{request: "POST /kubernetes.kubernetes/ListDeployment", tls: "gateway", plain: "gateway", console: "Kubernetes API"},
	{request: "POST /grpc.health.v1.Health/Check", tls: "gRPC health and reflection", plain: "gRPC health and reflection", console: "Kubernetes API"},
	{request: "GET /metrics/server", tls: "server metrics", plain: "server metrics", console: "Kubernetes API"},
	{request: "GET /metrics/nodes/a", tls: "node metrics", plain: "node metrics", console: "Kubernetes API"},
	{request: "GET /metrics", tls: "Kubernetes API", plain: "server metrics", console: "Kubernetes API"},
	{request: "GET /readyz", tls: "Kubernetes API", plain: "health", probe: "health", console: "Kubernetes API"},
	{request: "GET /", tls: "Kubernetes API", plain: "home", console: "Kubernetes API"},
	{request: "POST /paddock/evictions/guess", tls: "eviction webhook", console: "Kubernetes API"},
	{request: "GET " + podsPath + "?labelSelector=paddock.dev/router%3Dstand-in", tls: "router lookup", console: "Kubernetes API"},
	{request: "GET " + podsPath + "?labelSelector=paddock.dev/router%3Dstand-in&watch=1", tls: "Kubernetes API", console: "Kubernetes API"},
	{request: "GET " + podsPath, tls: "Kubernetes API", console: "Kubernetes API"},
	{request: "GET " + podsPath + "/router.paddock.dev", tls: "router lookup", console: "Kubernetes API"},
	{request: "POST " + podsPath + "/router.paddock.dev/portforward", tls: "router tunnel", console: "Kubernetes API"},
	{request: "GET /apis", header: "Kubectl-Command: kubectl top pod", tls: "kubectl top discovery", console: "Kubernetes API"},
	{request: "GET /apis", tls: "Kubernetes API", console: "Kubernetes API"},
	{request: "GET /apis/metrics.k8s.io/v1beta1/namespaces/n/pods", tls: "pod metrics", console: "pod metrics"},
	{request: "POST " + sandboxPath + "/fork", tls: "sandbox verbs", console: "sandbox verbs"},
	{request: "PATCH " + sandboxPath + "/status", tls: "Kubernetes API", console: "Kubernetes API"},
}

func newRequest(request string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(request, " ")
	req := httptest.NewRequest(method, target, nil)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else if name != "" {
			req.Header.Set(name, value)
		}
	}
	return req
}

func routeName(listener listeners, req *http.Request) string {
	if r := newDispatcher(fullTable(), listener, nil).match(req); r != nil {
		return r.name
	}
	return ""
}

func TestRouting(t *testing.T) {
	var reached []string
	for _, tc := range routingCases {
		for listener, want := range map[listeners]string{onTLS: tc.tls, onPlain: tc.plain, onProbe: tc.probe, viaConsole: tc.console} {
			if got := routeName(listener, newRequest(tc.request, tc.header)); got != want {
				t.Errorf("%s with %q on listener %b: got route %q, want %q", tc.request, tc.header, listener, got, want)
			}
			reached = append(reached, want)
		}
	}
	for _, r := range fullTable() {
		if !slices.Contains(reached, r.name) {
			t.Errorf("no case reaches route %q", r.name)
		}
	}
}

func TestARequestForASandboxReachesNothingElse(t *testing.T) {
	for _, tc := range routingCases {
		for _, listener := range []listeners{onTLS, onPlain} {
			for _, naming := range []struct {
				headers []string
				want    string
			}{
				{[]string{"Host: 3000-a.boxes.example"}, "E2B traffic"},
				{[]string{"Host: 3000-A.Boxes.Example:8443", "X-Sandbox-Id: b"}, "E2B traffic"},
				{[]string{"E2b-Sandbox-Id: a"}, "E2B traffic"},
				{[]string{"X-Sandbox-Id: a"}, "router"},
				{[]string{"X-Sandbox-Id: "}, "router"},
			} {
				if got := routeName(listener, newRequest(tc.request, naming.headers...)); got != naming.want {
					t.Errorf("%s with %q on listener %b: got route %q, want %q", tc.request, naming.headers, listener, got, naming.want)
				}
			}
		}
	}
}

func TestOnlyTheseRoutesArePublic(t *testing.T) {
	var got []string
	for _, r := range fullTable() {
		if r.auth == public {
			got = append(got, r.name)
		}
	}
	if want := []string{"gRPC health and reflection", "health", "home", "kubectl top discovery"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDispatcher(t *testing.T) {
	synced := make(chan struct{})
	d := newDispatcher(routeTable(handlers{router: echo, e2bAPI: echo}, ""), onPlain, synced)
	serve := func(req *http.Request) string {
		w := httptest.NewRecorder()
		d.ServeHTTP(w, req)
		return w.Body.String()
	}
	if got := serve(newRequest("GET /a//b/../c", "X-Sandbox-Id: a")); got != "/a//b/../c" {
		t.Errorf("a sandbox's path became %q", got)
	}
	if got := serve(newRequest("POST /mcp")); !strings.Contains(got, "404") {
		t.Errorf("a route that is turned off answers %q", got)
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if got := serve(newRequest("GET /v2/sandboxes").WithContext(gone)); got != "" {
		t.Errorf("an API key is checked before the caches have synced: %q", got)
	}
	close(synced)
	if got := serve(newRequest("GET /v2/sandboxes")); got != "/v2/sandboxes" {
		t.Errorf("once they have, the reply is %q", got)
	}
}
