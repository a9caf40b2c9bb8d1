// Package router speaks the protocol of agent-sandbox's router: it passes a request to the port of
// the Sandbox that its headers name, if the caller may create that Sandbox's proxy subresource.
package router

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

// Router passes requests to sandboxes.
type Router struct {
	sandboxes *reach.Client
	reviewer  *auth.Reviewer
}

// New returns a Router for the callers that reviewer allows.
func New(sandboxes *reach.Client, reviewer *auth.Reviewer) *Router {
	return &Router{sandboxes: sandboxes, reviewer: reviewer}
}

// NamesSandbox reports whether a request is for the router.
func NamesSandbox(req *http.Request) bool { return req.Header.Values(headerID) != nil }

func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.serve(w, req, r.reviewer.Identify)
}

func (r *Router) serve(w http.ResponseWriter, req *http.Request, identify func(*http.Request) (auth.User, error)) {
	if req.Method == http.MethodGet && req.URL.Path == "/healthz" {
		httpjson.Write(w, http.StatusOK, map[string]string{"status": "ok"})
		return
	}
	to, err := r.admit(req, identify)
	if err != nil {
		fail(w, req, err)
		return
	}
	if to.timeout > 0 && req.Header.Get("Upgrade") == "" {
		ctx, cancel := context.WithTimeout(req.Context(), to.timeout)
		defer cancel()
		req = req.WithContext(ctx)
	}
	transport := r.sandboxes.Transport(to.ref, to.port)
	if to.port == runtimePort && isRuntimeRoute(req.URL.Path) {
		transport = defaultRuntime{sandboxes: r.sandboxes, ref: to.ref}
	}
	reach.Proxy{Transport: transport, Rewrite: stripCredentials, Reply: quarantine, Fail: fail}.ServeHTTP(w, req)
}

func (r *Router) admit(req *http.Request, identify func(*http.Request) (auth.User, error)) (target, error) {
	to, err := parseTarget(req.Header)
	if err != nil {
		return target{}, apierrors.NewBadRequest(err.Error())
	}
	overload.ExpectStream(req.Context())
	user, err := identify(req)
	if err != nil {
		return target{}, err
	}
	return to, r.reviewer.Authorize(req.Context(), user, auth.SandboxSubresource(types.NamespacedName{Namespace: to.ref.Namespace, Name: to.ref.Name}, "proxy"))
}

// fail never answers 404, which the SDKs take to mean that a file is missing.
func fail(w http.ResponseWriter, req *http.Request, err error) {
	code := http.StatusBadGateway
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code = int(refusal.Status().Code)
	} else if errors.Is(req.Context().Err(), context.DeadlineExceeded) {
		code = http.StatusGatewayTimeout
	}
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	httpjson.Write(w, code, map[string]string{"detail": err.Error()})
}

func stripCredentials(req *http.Request) {
	reach.RemoveHeaders(req.Header, "Authorization", "Cookie", "Impersonate-")
}

// quarantine also keeps other origins out. No browser can navigate to a sandbox here, since that
// takes a header, but a page's script could fetch from one.
func quarantine(h http.Header) {
	reach.RemoveHeaders(h, "Access-Control-")
	reach.Quarantine(h)
}
