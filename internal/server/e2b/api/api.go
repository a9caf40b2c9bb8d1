// Package api is what the routes of the E2B API share: the caller's tenant, JSON and errors.
package api

import (
	"context"
	"net/http"

	"paddock.dev/paddock/internal/telemetry"
)

// KeyHeader carries the caller's API key.
const KeyHeader = "X-Api-Key"

// Handler serves a request for a tenant, which is a namespace. If it returns an error, it has
// written nothing.
type Handler func(w http.ResponseWriter, r *http.Request, tenant string) error

// Authenticator returns the namespace that an API key belongs to.
type Authenticator func(ctx context.Context, key string) (tenant string, err error)

// Routes is the control plane's set of routes. Patterns are those of http.ServeMux.
type Routes struct {
	mux          *http.ServeMux
	authenticate Authenticator
}

// NewRoutes returns an empty set of routes, which answers 404 to everything.
func NewRoutes(authenticate Authenticator) *Routes {
	routes := &Routes{mux: http.NewServeMux(), authenticate: authenticate}
	routes.HandleKeyless("/", func(_ http.ResponseWriter, r *http.Request) error {
		return Errorf(http.StatusNotFound, "Paddock has no route %s %.200s", r.Method, r.URL.Path)
	})
	return routes
}

// Handle adds a route for callers with a valid API key.
func (routes *Routes) Handle(pattern string, handler Handler) {
	routes.HandleKeyless(pattern, func(w http.ResponseWriter, r *http.Request) error {
		tenant, err := routes.authenticate(r.Context(), r.Header.Get(KeyHeader))
		if err != nil {
			return err
		}
		return handler(w, r, tenant)
	})
}

// HandleKeyless adds a route that checks its callers itself, as by a signed URL.
func (routes *Routes) HandleKeyless(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	routes.mux.Handle(pattern, telemetry.Timed(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r); err != nil {
			WriteError(w, err)
		}
	})))
}

func (routes *Routes) ServeHTTP(w http.ResponseWriter, r *http.Request) { routes.mux.ServeHTTP(w, r) }
