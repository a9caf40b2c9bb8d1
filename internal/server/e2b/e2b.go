// Package e2b serves E2B's API, so that its SDKs work unmodified. An E2B sandbox is an ordinary
// Sandbox, and a tenant is a namespace.
package e2b

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/rs/cors"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/build"
	"paddock.dev/paddock/internal/server/e2b/egress"
	"paddock.dev/paddock/internal/server/e2b/traffic"
	"paddock.dev/paddock/internal/server/keys"
	"paddock.dev/paddock/internal/server/reach"
)

// defaultDomain is one whose subdomains browsers and curl take for loopback.
const defaultDomain = "localhost"

// Patterns match the paths of the control plane, of which Kubernetes uses none.
func Patterns() (patterns []string) {
	for _, root := range []string{"/sandboxes", "/snapshots", "/templates", "/volumes", "/volumecontent", "/secrets", "/v2", "/v3"} {
		patterns = append(patterns, root, root+"/")
	}
	return patterns
}

// NamesSandbox matches the requests whose host name or headers name a sandbox. domain is Config.Domain.
func NamesSandbox(domain string) func(*http.Request) bool {
	return traffic.NamesSandbox(cmp.Or(domain, defaultDomain))
}

// Config is what the API stands on.
type Config struct {
	Manager   manager.Manager
	Sandboxes *paddock.Client
	// Live has no cache.
	Live  client.WithWatch
	Reach *reach.Client
	Nodes *nodeapi.Dialer
	Keys  keys.Checker
	// TokenKey is what the tokens of sandboxes derive from.
	TokenKey access.Key
	// Domain ends the host names of sandboxes, and may have a port. Empty means localhost, with the
	// port that the caller used.
	Domain string
}

// Server serves the control plane and the data plane.
type Server struct {
	// cached reads from the cache, but never from before a write of this process. live does not.
	cached client.Client
	live   client.WithWatch
	verbs  *paddock.Client
	builds *build.Service
	reach  *reach.Client
	nodes  *nodeapi.Dialer
	key    access.Key
	domain string

	routes  *api.Routes
	traffic *traffic.Handler
}

// New returns a Server whose handlers work once the manager's caches have synced.
func New(ctx context.Context, cfg Config) (*Server, error) {
	mgr, key, verbs := cfg.Manager, cfg.TokenKey, cfg.Sandboxes
	live := verbs.Kubernetes()
	s := &Server{
		cached: mgr.GetClient(), live: live, verbs: verbs,
		reach: cfg.Reach, nodes: cfg.Nodes, key: key, domain: cfg.Domain,
		routes: api.NewRoutes(cfg.Keys.Namespace),
	}
	var err error
	if s.traffic, err = traffic.New(mgr, cfg.Reach, key, cmp.Or(cfg.Domain, defaultDomain)); err != nil {
		return nil, err
	}
	s.builds = &build.Service{Live: cfg.Live, Cached: s.cached, Sandboxes: cfg.Sandboxes, Reach: cfg.Reach, Key: key}
	s.builds.Route(s.routes)
	s.route()
	for _, kind := range []client.Object{&paddockv1.APIKey{}, &corev1.Namespace{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil { // Or the first call would wait for it.
			return nil, err
		}
	}
	return s, errors.Join(egress.Setup(mgr),
		kube.Index(mgr, &corev1.PersistentVolumeClaim{}, claimNameIndex, (*corev1.PersistentVolumeClaim).GetName))
}

func (s *Server) route() {
	for pattern, handler := range map[string]api.Handler{
		"POST /v2/sandboxes":              s.create,
		"GET /v2/sandboxes":               s.list,
		"POST /v2/sandboxes/{id}/connect": s.with(s.connect),
		"GET /sandboxes/{id}":             s.with(s.info),
		"DELETE /sandboxes/{id}":          s.kill,
		"POST /sandboxes/{id}/timeout":    s.with(s.setTimeout),
		"POST /sandboxes/{id}/pause":      s.with(s.pause),
		"POST /sandboxes/{id}/fork":       s.with(s.fork),
		"POST /sandboxes/{id}/snapshots":  s.with(s.snapshot),
		"GET /sandboxes/{id}/metrics":     s.with(s.metrics),
		"PUT /sandboxes/{id}/network":     s.with(s.setNetwork),
		"GET /snapshots":                  s.listSnapshots,
		"DELETE /templates/{id}":          s.deleteTemplate,
		"POST /volumes":                   s.createVolume,
		"GET /volumes":                    s.listVolumes,
		"GET /volumes/{id}":               s.getVolume,
		"DELETE /volumes/{id}":            s.deleteVolume,

		// Older SDKs call these.
		"POST /sandboxes":              s.create,
		"GET /sandboxes":               s.listRunning,
		"POST /sandboxes/{id}/connect": s.with(s.connect),
		"POST /sandboxes/{id}/resume":  s.with(s.resume),

		"/secrets":                    refuse("secrets: pass values in envs"),
		"/secrets/":                   refuse("secrets: pass values in envs"),
		"GET /sandboxes/{id}/logs":    refuse(`sandbox logs: use "paddock logs"`),
		"GET /v2/sandboxes/{id}/logs": refuse(`sandbox logs: use "paddock logs"`),
	} {
		s.routes.Handle(pattern, handler)
	}
	s.routeVolumeContent()
}

func refuse(feature string) api.Handler {
	return func(http.ResponseWriter, *http.Request, string) error { return api.Unsupported(feature) }
}

// API returns the control plane.
func (s *Server) API() http.Handler { return allowBrowsers(s.routes) }

// Traffic returns the data plane.
func (s *Server) Traffic() http.Handler {
	withCORS := allowBrowsers(s.traffic)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.traffic.SandboxHandlesCORS(r) {
			s.traffic.ServeHTTP(w, r)
		} else {
			withCORS.ServeHTTP(w, r)
		}
	})
}

// allowBrowsers lets any origin call, since no credential here is one that a browser adds by itself.
func allowBrowsers(next http.Handler) http.Handler {
	return cors.New(cors.Options{
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{nextTokenHeader, "*"},
		MaxAge:         7200,
	}).Handler(next)
}

// domainFor returns the end of sandboxes' host names, for the caller of r.
func (s *Server) domainFor(r *http.Request) string {
	if _, port, err := net.SplitHostPort(r.Host); err == nil && s.domain == "" {
		return net.JoinHostPort(defaultDomain, port)
	}
	return cmp.Or(s.domain, defaultDomain)
}
