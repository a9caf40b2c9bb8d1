package podenv

import (
	"context"
	"time"
)

// OnceAllowed makes a request on a Pod's behalf, and repeats it for about two seconds while its
// error is early. The API server lets a node have what a Pod refers to only once its own caches
// show the Pod on that node, which can be a moment after the node has seen it.
func OnceAllowed[T any](ctx context.Context, early func(error) bool, request func() (T, error)) (T, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		result, err := request()
		if err == nil || !early(err) || pause > 2*time.Second {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(pause):
		}
	}
}
