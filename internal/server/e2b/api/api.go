// Package api is what the routes of the E2B API share: the caller's tenant, JSON and errors.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/keys"
	"paddock.dev/paddock/internal/telemetry"
)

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
		tenant, err := routes.authenticate(r.Context(), r.Header.Get(keys.Header))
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

// WriteJSON replies with a status and a body. It returns nil, so that a Handler can end with it.
func WriteJSON(w http.ResponseWriter, status int, body any) error {
	httpjson.Write(w, status, body)
	return nil
}

// NoContent replies 204. It returns nil, so that a Handler can end with it.
func NoContent(w http.ResponseWriter) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// Error is a failure as the SDKs read it. They go by the body's code, which repeats the status.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error.
func Errorf(status int, format string, args ...any) error {
	return &Error{Code: status, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses a feature of E2B that Paddock lacks.
func Unsupported(feature string) error {
	return Errorf(http.StatusNotImplemented, "Paddock does not support %s", feature)
}

// ErrorOf gives any error its code. One from Kubernetes keeps its own, unless the nodes are full.
func ErrorOf(err error) *Error {
	code := http.StatusInternalServerError
	if known, ok := errors.AsType[*Error](err); ok {
		code = known.Code
	} else if apierrors.IsInvalid(err) {
		code = http.StatusBadRequest
	} else if apierrors.HasStatusCause(err, corev1.PodReasonUnschedulable) {
		code = http.StatusServiceUnavailable // The SDKs try again, and then raise ServiceBusyError.
	} else if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code = int(status.Status().Code)
	} else if errors.Is(err, context.DeadlineExceeded) {
		code = http.StatusGatewayTimeout
	}
	return &Error{Code: code, Message: err.Error()}
}

// WriteError replies with an error.
func WriteError(w http.ResponseWriter, err error) {
	failure := ErrorOf(err)
	httpjson.Write(w, failure.Code, failure)
}
