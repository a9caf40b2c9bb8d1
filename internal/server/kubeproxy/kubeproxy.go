// Package kubeproxy serves the Kubernetes API with the subresources that a CRD cannot have.
package kubeproxy

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/reply"
	"paddock.dev/paddock/internal/server/auth"
)

// New returns a handler that carries out the sandbox verbs for callers that reviewer allows, and
// passes every other request to the API server. It takes only the address and the trust of
// apiServer, never its credentials.
func New(apiServer *rest.Config, sandboxes *paddock.Client, reviewer *auth.Reviewer) (http.Handler, error) {
	proxy, err := newProxy(apiServer)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", charged(proxy, reviewer))
	routeVerbs(mux, sandboxes, reviewer)
	return mux, nil
}

// WriteError replies with a Status, as the API server would.
func WriteError(w http.ResponseWriter, err error) {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case ok:
	case errors.Is(err, context.DeadlineExceeded):
		known = apierrors.NewTimeoutError("the request is stored and may still be carried out", 0)
	default:
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	reply.JSON(w, int(status.Code), status)
}
