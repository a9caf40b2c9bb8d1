// Package httpjson reads the JSON requests and writes the JSON replies of the server's APIs.
package httpjson

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"paddock.dev/paddock/internal/overload"
)

// MaxBody is the most bytes that a JSON request may have.
const MaxBody = 1 << 20

// Decode reads a JSON body into v, which an empty body leaves as it is. It refuses fields that v
// lacks, so that no option is accepted and then ignored. Its errors are StatusErrors.
func Decode(w http.ResponseWriter, r *http.Request, v any) error {
	tooLarge := apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the body is over the limit of %d bytes", MaxBody))
	if r.ContentLength > MaxBody {
		return tooLarge
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxBody))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("more follows the first value")
		}
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if !errors.Is(err, io.EOF) {
		return apierrors.NewBadRequest("the body is not valid: " + err.Error())
	}
	return nil
}

// Write replies with a status and a body. A 429 or 503 also says when to try again.
func Write(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	overload.AdviseRetry(w.Header(), code)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}

// WriteStatus replies with an error as a Status, as the Kubernetes API server would.
func WriteStatus(w http.ResponseWriter, err error) {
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
	Write(w, int(status.Code), status)
}

// Handler is an http.Handler that may return an error in place of a reply, which WriteStatus then gives.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		WriteStatus(w, err)
	}
}

// Answer returns a Handler that replies 200 with what answer returns.
func Answer(answer func(*http.Request) (any, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := answer(r)
		if err == nil {
			Write(w, http.StatusOK, body)
		}
		return err
	}
}
