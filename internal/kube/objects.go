package kube

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Find returns the object of that name, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r client.Reader, namespace, name string, opts ...client.GetOption) (P, error) {
	obj := P(new(T))
	if err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj, opts...); err != nil {
		if client.IgnoreNotFound(err) == nil {
			return nil, nil
		}
		return nil, fmt.Errorf("reading %s %q: %w", reflect.TypeFor[T]().Name(), name, err)
	}
	return obj, nil
}

// DeleteUnchanged deletes obj, or fails with a conflict if it has changed since it was read.
func DeleteUnchanged(ctx context.Context, w client.Writer, obj client.Object) error {
	err := w.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", Describe(obj), err)
	}
	return nil
}

// Describe returns a typed object's kind and quoted name, for a message.
func Describe(obj client.Object) string {
	return fmt.Sprintf("%s %q", reflect.TypeOf(obj).Elem().Name(), obj.GetName())
}

// IgnoreOutdated returns nil if a write failed because its object had changed or gone. It is for a
// controller that watches the object, and so will look again.
func IgnoreOutdated(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
