// Package provision makes templates and pools and gets Sandboxes from them, for every interface
// that offers it. Each function acts with the rights of its client, which must not read from a
// cache, and returns when its result is usable.
package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NotReadyError says why waiting will not make a claim or a pool Ready.
type NotReadyError struct {
	// Reason and Message are those of the object's condition.
	Reason, Message string
}

func (e *NotReadyError) Error() string { return e.Reason + ": " + e.Message }

// createOrUndo creates obj and calls await. If that fails, it deletes obj again.
func createOrUndo[T client.Object](ctx context.Context, c client.Client, obj T, await func() (T, error)) (T, error) {
	var none T
	// A request that was cancelled midway could leave an object that nobody knows of.
	write := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		return do(ctx)
	}
	if err := write(func(ctx context.Context) error { return c.Create(ctx, obj) }); err != nil {
		return none, err
	}
	ready, err := await()
	if err == nil {
		return ready, nil
	}
	undoErr := write(func(ctx context.Context) error {
		return c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
	})
	if client.IgnoreNotFound(undoErr) != nil {
		err = errors.Join(err, fmt.Errorf("deleting %q again: %w", obj.GetName(), undoErr))
	}
	return none, err
}

func named(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}
