// Package delay spaces out what a node tries again.
package delay

import (
	"context"
	"time"
)

// Backoff is the wait after so many failures in a row: none at first, then a second, doubling up to most.
func Backoff(failures int, most time.Duration) time.Duration {
	if failures <= 0 {
		return 0
	}
	return min(time.Second<<min(failures-1, 30), most)
}

// Sleep waits for d, and returns false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
