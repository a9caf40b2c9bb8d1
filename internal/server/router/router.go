// Package router speaks the protocol of agent-sandbox's router: it passes a request to the port of
// the Sandbox that its headers name, if the caller may create that Sandbox's proxy subresource.
package router

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/reply"
	"paddock.dev/paddock/internal/server/auth"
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

// Before takes the requests that name a sandbox, and leaves the rest to next.
func (r *Router) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Values(headerID) == nil {
			next.ServeHTTP(w, req)
			return
		}
		r.serve(w, req, r.reviewer.Identify)
	})
}

func (r *Router) serve(w http.ResponseWriter, req *http.Request, identify func(*http.Request) (auth.User, error)) {
	if req.Method == http.MethodGet && req.URL.Path == "/healthz" {
		reply.JSON(w, http.StatusOK, map[string]string{"status": "ok"})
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
	return to, r.reviewer.Authorize(req.Context(), user, Right(to.ref))
}

// Right opens a sandbox's ports and files. It has one verb for all methods, since a GET can open a WebSocket.
func Right(ref reach.Ref) auth.Action {
	return auth.Action{
		Verb:        "create",
		Group:       agentsv1.GroupVersion.Group,
		Version:     agentsv1.GroupVersion.Version,
		Resource:    "sandboxes",
		Subresource: "proxy",
		Namespace:   ref.Namespace,
		Name:        ref.Name,
	}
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
	reply.JSON(w, code, map[string]string{"detail": err.Error()})
}
