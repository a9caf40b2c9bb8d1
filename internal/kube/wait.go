package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Wait calls done with obj, which must have come from the API server, and then with each later
// version, until done returns true or an error. It returns the last version that it saw. If the
// object is deleted or replaced by a namesake first, the error is NotFound. It outlasts a restart
// of the API server.
func Wait[T client.Object](ctx context.Context, c client.WithWatch, obj T, done func(T) (bool, error)) (T, error) {
	if ok, err := done(obj); ok || err != nil {
		return obj, err
	}
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return obj, err
	}
	w := waiter[T]{client: c, gvk: gvk, last: obj, done: done}
	err = w.run(ctx)
	return w.last, err
}

// WaitGone returns once obj, which must have come from the API server, no longer exists.
func WaitGone(ctx context.Context, c client.WithWatch, obj client.Object) error {
	_, err := Wait(ctx, c, obj, func(client.Object) (bool, error) { return false, nil })
	return client.IgnoreNotFound(err)
}

type waiter[T client.Object] struct {
	client client.WithWatch
	gvk    schema.GroupVersionKind
	last   T
	done   func(T) (bool, error)
	// unanswered is whether the latest request failed in a way that may pass.
	unanswered bool
}

func (w *waiter[T]) run(ctx context.Context) error {
	empty, err := w.client.Scheme().New(w.gvk.GroupVersion().WithKind(w.gvk.Kind + "List"))
	if err != nil {
		return err
	}
	list := empty.(client.ObjectList)
	list.SetResourceVersion(w.last.GetResourceVersion())
	var patience patience
	for {
		began := time.Now()
		ok, err := w.watch(ctx, list)
		for !ok && (err == nil || w.unanswered) {
			// The watch ended, or its version was too old. Unlike a Get, a List yields a recent one.
			if !patience.pause(ctx, began) {
				return cmp.Or(ctx.Err(), err, fmt.Errorf("every watch of %s %q ends at once", w.gvk.Kind, w.last.GetName()))
			}
			began, list = time.Now(), empty.DeepCopyObject().(client.ObjectList)
			if ok, err = w.list(ctx, list); err == nil {
				break
			}
		}
		if ok || err != nil {
			return err
		}
	}
}

func (w *waiter[T]) watch(ctx context.Context, from client.ObjectList) (bool, error) {
	events, err := w.client.Watch(ctx, from, w.selection(from.GetResourceVersion()))
	if w.unanswered = mayPass(err); err != nil {
		return false, fmt.Errorf("watching %s %q: %w", w.gvk.Kind, w.last.GetName(), err)
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		switch event.Type {
		case watch.Error:
			return false, ctx.Err()
		case watch.Deleted:
			return false, w.gone()
		case watch.Added, watch.Modified:
			if ok, err := w.observe(event.Object.(T)); ok || err != nil {
				return ok, err
			}
		}
	}
	return false, ctx.Err()
}

func (w *waiter[T]) list(ctx context.Context, list client.ObjectList) (bool, error) {
	err := w.client.List(ctx, list, w.selection(""))
	if w.unanswered = mayPass(err); err != nil {
		return false, fmt.Errorf("reading %s %q: %w", w.gvk.Kind, w.last.GetName(), err)
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return false, err
	}
	if len(items) == 0 {
		return false, w.gone()
	}
	return w.observe(items[0].(T))
}

func (w *waiter[T]) observe(obj T) (bool, error) {
	if obj.GetUID() != w.last.GetUID() {
		return false, w.gone()
	}
	w.last = obj
	return w.done(obj)
}

func (w *waiter[T]) selection(resourceVersion string) *client.ListOptions {
	return &client.ListOptions{
		Namespace: w.last.GetNamespace(),
		Raw:       &metav1.ListOptions{FieldSelector: "metadata.name=" + w.last.GetName(), ResourceVersion: resourceVersion},
	}
}

func (w *waiter[T]) gone() error {
	err := apierrors.NewNotFound(schema.GroupResource{Group: w.gvk.Group, Resource: w.gvk.Kind}, w.last.GetName())
	err.ErrStatus.Message = fmt.Sprintf("%s %q was deleted", w.gvk.Kind, w.last.GetName())
	return err
}
