package kubeproxy

import (
	"net/http"
	"net/http/httputil"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
