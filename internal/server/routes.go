package server

import (
	"net/http"
	"slices"

	"paddock.dev/paddock/internal/gateway"
	"paddock.dev/paddock/internal/maintenance"
	"paddock.dev/paddock/internal/server/console"
	"paddock.dev/paddock/internal/server/e2b"
	"paddock.dev/paddock/internal/server/kubeproxy"
	"paddock.dev/paddock/internal/server/mcp"
	"paddock.dev/paddock/internal/server/router"
)

// listeners is a set of the places where requests arrive.
type listeners int

const (
	onTLS   listeners = 1 << iota // --tls-listen
	onPlain                       // --listen
	onProbe                       // --probe-listen
	// viaConsole is for the requests that the console passes on, with its user's token.
	viaConsole
)

// credential is what a route's handler demands of its callers. Each handler checks it itself, since
// each API has its own form of refusal.
type credential string

const (
	public         credential = "none"
	bearerToken    credential = "a Kubernetes bearer token"
	apiKey         credential = "an API key, or a volume's token or an upload URL that came from one"
	sandboxToken   credential = "a sandbox's token or a signed URL, unless the port is public"
	consoleSession credential = "a ticket or a session, for all but the page"
	secretPath     credential = "a path that only the API server is told"
)

// route is one row of the route table.
type route struct {
	name string
	on   listeners
	// A request must match one of patterns, which are those of http.ServeMux, and also when.
	// Either may be nil, which matches every request.
	patterns []string
	when     func(*http.Request) bool
	auth     credential
	// handler is nil if the feature is turned off.
	handler http.Handler
}

// handlers are what the adapters export.
type handlers struct {
	e2bTraffic, e2bAPI, router, routerLookup, routerTunnel, console, gateway, mcp http.Handler
	serverMetrics, nodeMetrics, podMetrics, evictions, verbs, kubernetes, health  http.Handler
}

// routeTable returns every route of the server. The first one that matches serves a request.
func routeTable(h handlers, sandboxDomain string) []route {
	const both = onTLS | onPlain
	return []route{
		// Requests for a sandbox come first, whatever their path. A sandbox may serve any path itself, and
		// the pages that it serves must find neither the console nor an API on their origin.
		{"E2B traffic", both, nil, e2b.NamesSandbox(sandboxDomain), sandboxToken, h.e2bTraffic},
		{"router", both, nil, router.NamesSandbox, bearerToken, h.router},

		{"E2B signed URLs", both, []string{"/files"}, nil, sandboxToken, h.e2bTraffic},
		{"E2B API", both, e2b.Patterns(), nil, apiKey, h.e2bAPI},
		{"MCP", both, []string{mcp.Path}, nil, apiKey, h.mcp},
		{"console", both, []string{console.Path}, nil, consoleSession, h.console},
		{"gateway", both, []string{gateway.ServicePath}, nil, bearerToken, h.gateway},
		{"gRPC health and reflection", both, gateway.PublicPaths, nil, public, h.gateway},
		{"server metrics", both, []string{"GET /metrics/server"}, nil, bearerToken, h.serverMetrics},
		{"node metrics", both, []string{"GET /metrics/nodes/{node}"}, nil, bearerToken, h.nodeMetrics},

		// On the TLS listener, these paths are the API server's.
		{"server metrics", onPlain, []string{"GET /metrics"}, nil, bearerToken, h.serverMetrics},
		{"health", onPlain | onProbe, []string{"/healthz", "/readyz"}, nil, public, h.health},
		{"home", onPlain, []string{"GET /{$}"}, nil, public, http.RedirectHandler(console.Path, http.StatusFound)},

		// Paddock's additions to the Kubernetes API, and then the API server for everything else.
		{"eviction webhook", onTLS, []string{maintenance.WebhookPath}, nil, secretPath, h.evictions},
		{"router lookup", onTLS, router.LookupPatterns, router.IsLookup, bearerToken, h.routerLookup},
		{"router tunnel", onTLS, []string{router.TunnelPattern}, nil, bearerToken, h.routerTunnel},
		{"kubectl top discovery", onTLS, []string{"GET /apis"}, kubeproxy.IsKubectlTop, public, h.podMetrics},
		{"pod metrics", onTLS | viaConsole, kubeproxy.PodMetricsPatterns, nil, bearerToken, h.podMetrics},
		{"sandbox verbs", onTLS | viaConsole, kubeproxy.VerbPatterns(), nil, bearerToken, h.verbs},
		{"Kubernetes API", onTLS | viaConsole, []string{"/"}, nil, bearerToken, h.kubernetes},
	}
}

// dispatcher serves the routes of one listener.
type dispatcher struct {
	routes []route
	// muxes has one for each route that has patterns, which also sets the request's path values.
	muxes []*http.ServeMux
	// synced is closed once the caches have synced.
	synced <-chan struct{}
}

func newDispatcher(table []route, listener listeners, synced <-chan struct{}) *dispatcher {
	d := &dispatcher{synced: synced}
	d.routes = slices.DeleteFunc(slices.Clone(table), func(r route) bool { return r.on&listener == 0 || r.handler == nil })
	d.muxes = make([]*http.ServeMux, len(d.routes))
	for i, r := range d.routes {
		if r.patterns == nil {
			continue // A mux would redirect a path such as /a//b, which a sandbox must get as it is.
		}
		d.muxes[i] = http.NewServeMux()
		for _, pattern := range r.patterns {
			d.muxes[i].Handle(pattern, r.handler)
		}
		d.routes[i].handler = d.muxes[i]
	}
	return d
}

// match returns the route of a request, or nil.
func (d *dispatcher) match(req *http.Request) *route {
	for i, mux := range d.muxes {
		if mux != nil {
			if _, pattern := mux.Handler(req); pattern == "" {
				continue
			}
		}
		if r := &d.routes[i]; r.when == nil || r.when(req) {
			return r
		}
	}
	return nil
}

func (d *dispatcher) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r := d.match(req)
	if r == nil {
		http.NotFound(w, req)
		return
	}
	// These are checked against the caches.
	if r.auth == apiKey || r.auth == sandboxToken {
		select {
		case <-d.synced:
		case <-req.Context().Done():
			return
		}
	}
	r.handler.ServeHTTP(w, req)
}
