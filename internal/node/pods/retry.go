package pods

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// retry repeats step until it succeeds, and returns false if ctx ended first.
func retry(ctx context.Context, what string, step func() error) bool {
	for failures := 0; sleep(ctx, backoff(failures)); failures++ {
		err := step()
		if err == nil {
			return true
		}
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, what)
		}
	}
	return false
}

// sleep returns false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
