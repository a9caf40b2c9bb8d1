package kube

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Backoff retries quickly at first and then every second. It gives up after about two minutes,
// which outlasts a restart of the API server.
var Backoff = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.1, Cap: time.Second, Steps: 120}

// Retry calls try until it succeeds or fails with an error that is not retriable. backoff.Steps is
// the most calls, and zero means no limit. Unlike in package wait, reaching backoff.Cap does not end
// the retries. If ctx ends first, the error wraps both its cause and try's last error.
func Retry(ctx context.Context, backoff wait.Backoff, retriable func(error) bool, try func(context.Context) error) error {
	maxCalls := backoff.Steps
	backoff.Steps = math.MaxInt
	for calls := 1; ; calls++ {
		err := try(ctx)
		if err == nil || calls == maxCalls || !retriable(err) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
		if cause := context.Cause(ctx); errors.Is(err, cause) {
			return err
		} else if cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
}

// Transient reports whether err comes from an API server that is down, starting or overloaded.
// A write that failed in this way may have been applied.
func Transient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code == http.StatusTooManyRequests || status.ErrStatus.Code >= http.StatusInternalServerError
	}
	return utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// retryOutage is Retry with no limit but ctx. It logs once that it is waiting for the API server.
func retryOutage(ctx context.Context, interval time.Duration, retriable func(error) bool, try func(context.Context) error) error {
	var once sync.Once
	return Retry(ctx, wait.Backoff{Duration: interval, Jitter: 1}, func(err error) bool {
		if !retriable(err) {
			return false
		}
		once.Do(func() { log.FromContext(ctx).Info("Waiting for the API server", "cause", err) })
		return true
	}, try)
}

// Sooner returns the shorter of two requeue delays, where zero means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
