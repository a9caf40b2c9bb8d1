package pool

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Find returns an object from the first reader that has it, or nil if none has. Asking the API
// server after the cache keeps an object that was made a moment ago from being reported missing.
// The result may share memory with the cache.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, namespace, name string, readers ...client.Reader) (P, error) {
	for _, reader := range readers {
		obj := P(new(T))
		err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj, client.UnsafeDisableDeepCopy)
		if err == nil {
			return obj, nil
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading %q: %w", name, err)
		}
	}
	return nil, nil
}
