package kubeproxy

import (
	"net/http"
	"net/http/httputil"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/server/auth"
)

// Metrics serves Prometheus. It fetches the nodes' metrics too, so that a scraper needs no right
// to nodes/proxy, which would let it into every sandbox.
type Metrics struct {
	Server   http.Handler
	Nodes    *nodeapi.Dialer
	Reviewer *auth.Reviewer
}

// Before serves /metrics/server, with any more paths for it, and /metrics/nodes/NAME. It leaves
// the rest to next.
func (m Metrics) Before(next http.Handler, more ...string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", next)
	for _, path := range append(more, "/metrics/server") {
		mux.Handle("GET "+path, m.guard(m.Server))
	}
	mux.Handle("GET /metrics/nodes/{node}", m.guard(http.HandlerFunc(m.node)))
	return mux
}

func (m Metrics) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if err := m.Reviewer.CheckPath(req); err != nil {
			WriteError(w, err)
			return
		}
		next.ServeHTTP(w, req)
	})
}

func (m Metrics) node(w http.ResponseWriter, req *http.Request) {
	target, err := m.Nodes.MetricsURL(req.Context(), req.PathValue("node"))
	if err != nil {
		WriteError(w, err)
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
			WriteError(w, apierrors.NewServiceUnavailable("cannot reach the node: "+err.Error()))
		},
	}
	proxy.ServeHTTP(w, req)
}
