package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// detachedTimeout bounds a write that goes on after its caller has given up.
const detachedTimeout = 30 * time.Second

// CreateOrUndo creates obj and returns what await does. If await fails, it calls undo, which is to
// delete obj. Neither write ends with ctx: one that was cut short could leave an object that nobody
// knows of.
func CreateOrUndo[T client.Object](ctx context.Context, c client.Writer, obj T, await func() (T, error), undo func(context.Context, T) error) (T, error) {
	detached := func(write func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachedTimeout)
		defer cancel()
		return write(ctx)
	}
	var none T
	if err := detached(func(ctx context.Context) error { return c.Create(ctx, obj) }); err != nil {
		return none, err
	}
	ready, err := await()
	if err == nil {
		return ready, nil
	}
	if undoErr := detached(func(ctx context.Context) error { return undo(ctx, obj) }); client.IgnoreNotFound(undoErr) != nil {
		err = errors.Join(err, fmt.Errorf("deleting %s again: %w", Describe(obj), undoErr))
	}
	return none, err
}
