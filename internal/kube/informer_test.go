package kube

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRetryOnConnRefused(t *testing.T) {
	overloaded := apierrors.NewTooManyRequests("later", 1)
	for name, tc := range map[string]struct {
		during, want    error
		outage, limit   time.Duration
		endsShortlyPast time.Duration
	}{
		"it notices the end of a long outage": {syscall.ECONNREFUSED, nil, time.Minute, time.Hour, time.Minute},
		"it gives up with its caller":         {syscall.ECONNREFUSED, syscall.ECONNREFUSED, time.Hour, time.Minute, time.Minute},
		"it does not press a busy server":     {overloaded, overloaded, time.Minute, time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // The clock is simulated.
				ctx, cancel := context.WithTimeout(t.Context(), tc.limit)
				defer cancel()
				began := time.Now()
				_, err := retryOnConnRefused(func(context.Context, metav1.ListOptions) (any, error) {
					if time.Since(began) < tc.outage {
						return nil, tc.during
					}
					return nil, nil
				})(ctx, metav1.ListOptions{})
				if late := time.Since(began) - tc.endsShortlyPast; !errors.Is(err, tc.want) || late < 0 || late > 2*reconnectInterval {
					t.Errorf("got %v, %v late; want %v", err, late, tc.want)
				}
			})
		})
	}
}
