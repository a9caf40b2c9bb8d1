package wire

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"connectrpc.com/connect"
)

func TestCodeAndStatus(t *testing.T) {
	for _, tc := range []struct {
		err    error
		code   connect.Code
		status int
	}{
		{&fs.PathError{Err: syscall.ENOSPC}, connect.CodeResourceExhausted, 507},
		{&fs.PathError{Err: syscall.EMFILE}, connect.CodeResourceExhausted, 429},
		{&fs.PathError{Err: syscall.EROFS}, connect.CodePermissionDenied, 403},
		{Errorf(connect.CodeInvalidArgument, "cwd: %w", syscall.ENOENT), connect.CodeInvalidArgument, 400},
		{errors.New("unforeseen"), connect.CodeInternal, 500},
	} {
		if code, status := coded(tc.err).Code(), Status(tc.err); code != tc.code || status != tc.status {
			t.Errorf("%v: got %v and %d, want %v and %d", tc.err, code, status, tc.code, tc.status)
		}
	}
}
