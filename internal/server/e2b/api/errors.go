package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"paddock.dev/paddock/internal/reply"
)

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
	reply.JSON(w, failure.Code, failure)
}
