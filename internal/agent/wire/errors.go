package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"connectrpc.com/connect"
)

var codeOfErrno = map[syscall.Errno]connect.Code{
	syscall.ENOENT:       connect.CodeNotFound,
	syscall.ESRCH:        connect.CodeNotFound,
	syscall.EEXIST:       connect.CodeAlreadyExists,
	syscall.ENOTEMPTY:    connect.CodeAlreadyExists,
	syscall.EACCES:       connect.CodePermissionDenied,
	syscall.EPERM:        connect.CodePermissionDenied,
	syscall.EROFS:        connect.CodePermissionDenied,
	syscall.E2BIG:        connect.CodeInvalidArgument,
	syscall.EINVAL:       connect.CodeInvalidArgument,
	syscall.EISDIR:       connect.CodeInvalidArgument,
	syscall.ELOOP:        connect.CodeInvalidArgument,
	syscall.ENAMETOOLONG: connect.CodeInvalidArgument,
	syscall.ENOTDIR:      connect.CodeInvalidArgument,
	syscall.ERANGE:       connect.CodeInvalidArgument,
	syscall.EXDEV:        connect.CodeInvalidArgument,
	syscall.EBUSY:        connect.CodeFailedPrecondition,
	syscall.EPIPE:        connect.CodeFailedPrecondition,
	syscall.EAGAIN:       connect.CodeResourceExhausted,
	syscall.EDQUOT:       connect.CodeResourceExhausted,
	syscall.EMFILE:       connect.CodeResourceExhausted,
	syscall.ENFILE:       connect.CodeResourceExhausted,
	syscall.ENOMEM:       connect.CodeResourceExhausted,
	syscall.ENOSPC:       connect.CodeResourceExhausted,
	syscall.ENOTSUP:      connect.CodeUnimplemented,
}

var statusOfCode = map[connect.Code]int{
	connect.CodeInvalidArgument:    http.StatusBadRequest,
	connect.CodeFailedPrecondition: http.StatusBadRequest,
	connect.CodeUnauthenticated:    http.StatusUnauthorized,
	connect.CodePermissionDenied:   http.StatusForbidden,
	connect.CodeNotFound:           http.StatusNotFound,
	connect.CodeAlreadyExists:      http.StatusConflict,
	connect.CodeResourceExhausted:  http.StatusTooManyRequests,
	connect.CodeUnimplemented:      http.StatusNotImplemented,
}

// Errorf returns an error that reaches the caller with the given code.
func Errorf(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// coded gives err the code that its cause calls for, unless it has one.
func coded(err error) *connect.Error {
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return known
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	code, ok := codeOfErrno[errno]
	switch {
	case ok:
	case errors.Is(err, context.DeadlineExceeded):
		code = connect.CodeDeadlineExceeded
	case errors.Is(err, context.Canceled):
		code = connect.CodeCanceled
	default:
		code = connect.CodeInternal
	}
	return connect.NewError(code, err)
}

// Message returns what err says, without its code.
func Message(err error) string { return coded(err).Message() }

// Status returns the HTTP status for err on a route that is not an RPC.
func Status(err error) int {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return http.StatusInsufficientStorage
	}
	if status, ok := statusOfCode[coded(err).Code()]; ok {
		return status
	}
	return http.StatusInternalServerError
}

// WriteJSON replies with a JSON body.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // Only a caller that has left can fail this.
}

// Codes is a handler interceptor that lets services return the operating system's errors as
// they are.
type Codes struct{}

// WrapUnary implements connect.Interceptor.
func (Codes) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		resp, err := next(ctx, req)
		if err != nil {
			return nil, coded(err)
		}
		return resp, nil
	}
}

// WrapStreamingHandler implements connect.Interceptor.
func (Codes) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if err := next(ctx, conn); err != nil {
			return coded(err)
		}
		return nil
	}
}

// WrapStreamingClient implements connect.Interceptor.
func (Codes) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
