package gvisor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"paddock.dev/paddock/internal/node/runtime"
)

func TestOnlyALackOfProgressEndsTheWait(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		moved func(elapsed time.Duration) uint64
		want  time.Duration // day if it never stalls
	}{
		"a kernel that never appears": {func(time.Duration) uint64 { return 0 }, runtime.StallTimeout},
		"a slow disk":                 {func(d time.Duration) uint64 { return uint64(d/time.Second) * 4096 }, day},
		"bursts":                      {func(d time.Duration) uint64 { return uint64(d/(runtime.StallTimeout-time.Second)) << 20 }, day},
		"an idle kernel's wake-ups":   {func(d time.Duration) uint64 { return 1<<30 + uint64(d/time.Second)*100 }, time.Second + runtime.StallTimeout},
		"a hang after an hour":        {func(d time.Duration) uint64 { return uint64(min(d, time.Hour)/time.Second) << 20 }, time.Hour + runtime.StallTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), day)
				defer cancel()
				ctx, stop := watchProgress(ctx, func() uint64 { return c.moved(time.Since(began)) })
				defer stop()
				<-ctx.Done()
				if got, cause := time.Since(began), context.Cause(ctx); got != c.want || errors.Is(cause, runtime.ErrStalled) != (c.want != day) {
					t.Errorf("ended after %s with %q, want %s", got, cause, c.want)
				}
			})
		})
	}
}
