package pods

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/delay"
)

// retry repeats step until it succeeds, and returns false if ctx ended first.
func retry(ctx context.Context, what string, step func() error) bool {
	for failures := 0; delay.Sleep(ctx, delay.Backoff(failures, maxBackoff)); failures++ {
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
