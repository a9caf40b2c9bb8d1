// Package kubeproxy serves the Kubernetes API with the subresources that a CRD cannot have.
package kubeproxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

// New returns a handler that passes requests to the API server, which checks their callers. It takes
// only the address and the trust of apiServer, never its credentials.
func New(apiServer *rest.Config, reviewer *auth.Reviewer) (http.Handler, error) {
	proxy, err := newProxy(apiServer)
	return charged(proxy, reviewer), err
}

func newProxy(apiServer *rest.Config) (http.Handler, error) {
	cfg := rest.AnonymousClientConfig(apiServer)
	cfg.DisableCompression = true
	target, _, err := rest.DefaultServerUrlFor(apiServer)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	var transports byUpgrade
	if transports.plain, err = rest.TransportFor(cfg); err != nil {
		return nil, err
	}
	cfg.NextProtos = []string{"http/1.1"}
	if transports.upgrade, err = rest.TransportFor(cfg); err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		Transport: transports,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
		},
		ModifyResponse: func(resp *http.Response) error {
			// What Pods, Services and nodes serve through the API server arrives on the console's origin.
			if strings.Contains(resp.Request.URL.Path, "/proxy") {
				reach.Quarantine(resp.Header)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) {
			httpjson.WriteStatus(w, unreachable(req, err))
		},
	}, nil
}

// unreachable invites another try, unless the API server may have carried out a write.
func unreachable(req *http.Request, err error) error {
	failure := apierrors.NewServiceUnavailable("cannot reach the Kubernetes API server: " + err.Error())
	if dial, ok := errors.AsType[*net.OpError](err); req.Method != http.MethodGet && (!ok || dial.Op != "dial") {
		failure.ErrStatus.Code = http.StatusBadGateway
	}
	return failure
}

// charged counts each request towards its caller's share before it goes on.
func charged(next http.Handler, reviewer *auth.Reviewer) http.Handler {
	resolver := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := resolver.NewRequestInfo(req) // The API server refuses a path that this cannot read.
		if info.Verb == "watch" || info.Subresource == "log" || info.Subresource == "proxy" {
			overload.ExpectStream(req.Context())
		}
		if err := reviewer.Charge(req); err != nil {
			httpjson.WriteStatus(w, err)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// byUpgrade keeps SPDY and WebSocket requests on HTTP/1.1, since HTTP/2 cannot switch protocols.
type byUpgrade struct{ plain, upgrade http.RoundTripper }

func (t byUpgrade) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Upgrade") != "" {
		return t.upgrade.RoundTrip(req)
	}
	return t.plain.RoundTrip(req)
}
