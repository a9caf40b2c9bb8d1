package kube_test

import (
	"context"
	"errors"
	"io"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"paddock.dev/paddock/internal/kube"
)

func TestRetry(t *testing.T) {
	const down = syscall.ECONNREFUSED
	for name, tc := range map[string]struct {
		steps, failures int
		err             error
		calls           int
		took            time.Duration
		want            []error
	}{
		"success needs no wait":           {calls: 1},
		"the cap does not end it":         {failures: 5, err: down, calls: 6, took: (1 + 2 + 4 + 4 + 4) * time.Second},
		"a permanent error ends it":       {failures: 5, err: io.ErrShortWrite, calls: 1, want: []error{io.ErrShortWrite}},
		"steps limit the calls":           {steps: 3, failures: 5, err: down, calls: 3, took: 3 * time.Second, want: []error{down}},
		"a timeout reports the error too": {failures: 99, err: down, calls: 7, took: 20 * time.Second, want: []error{down, context.DeadlineExceeded}},
	} {
		synctest.Test(t, func(t *testing.T) { // The clock is simulated.
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			calls, began := 0, time.Now()
			backoff := wait.Backoff{Duration: time.Second, Factor: 2, Cap: 4 * time.Second, Steps: tc.steps}
			err := kube.Retry(ctx, backoff, kube.Transient, func(context.Context) error {
				if calls++; calls > tc.failures {
					return nil
				}
				return tc.err
			})
			if calls != tc.calls || time.Since(began) != tc.took || (err == nil) != (tc.want == nil) {
				t.Errorf("%s: got %v after %d calls and %v", name, err, calls, time.Since(began))
			}
			for _, want := range tc.want {
				if !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", name, err, want)
				}
			}
		})
	}
}
