package frontdoor

import (
	"fmt"
	"net/http"
	"net/http/httputil"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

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
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeError(w, apierrors.NewServiceUnavailable("cannot reach the Kubernetes API server: "+err.Error()))
		},
	}, nil
}

// byUpgrade keeps SPDY and WebSocket requests on HTTP/1.1, since HTTP/2 cannot switch protocols.
type byUpgrade struct{ plain, upgrade http.RoundTripper }

func (t byUpgrade) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Upgrade") != "" {
		return t.upgrade.RoundTrip(req)
	}
	return t.plain.RoundTrip(req)
}
