package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// healthyWatch is how long a watch must last for its end to count as the start of a new outage.
const healthyWatch = 30 * time.Second

// Wait calls done with obj, which must have come from the API server, and then with each later
// version, until done returns true or an error. It returns the last version that it saw. If the
// object is first deleted, or replaced by another of the same name, the error is NotFound. It
// outlasts a restart of the API server.
//
// watchtools.UntilWithSync would list before it watches. watchtools.Until fails once its version has
// expired, as after a restart, and never gives up on a server that stays down.
func Wait[T client.Object](ctx context.Context, c client.WithWatch, obj T, done func(T) (bool, error)) (T, error) {
	w := waiter[T]{client: c, last: obj, done: done, version: obj.GetResourceVersion()}
	if w.observe(obj) {
		return obj, w.result
	}
	var err error
	w.gvk, err = c.GroupVersionKindFor(obj)
	interrupted := func(err error) bool { return Transient(err) || errors.Is(err, watchtools.ErrWatchClosed) }
	for err == nil && !w.finished {
		err = Retry(ctx, Backoff, interrupted, func(ctx context.Context) error {
			began := time.Now()
			err := w.follow(ctx)
			if w.stale = true; interrupted(err) && time.Since(began) > healthyWatch {
				return nil // Start again with a fresh backoff.
			}
			return err
		})
	}
	if err != nil {
		return w.last, cmp.Or(ctx.Err(), fmt.Errorf("watching %s %q: %w", w.gvk.Kind, obj.GetName(), err))
	}
	return w.last, w.result
}

// WaitGone returns once obj, which must have come from the API server, no longer exists.
func WaitGone(ctx context.Context, c client.WithWatch, obj client.Object) error {
	_, err := Wait(ctx, c, obj, func(client.Object) (bool, error) { return false, nil })
	return client.IgnoreNotFound(err)
}

type waiter[T client.Object] struct {
	client client.WithWatch
	gvk    schema.GroupVersionKind
	done   func(T) (bool, error)
	last   T
	// version is where the next watch starts. Once a watch has ended it is stale, and may have expired.
	version string
	stale   bool
	// result is what Wait returns once finished is set.
	finished bool
	result   error
}

// follow watches until the wait has finished, or else returns why the watch ended.
func (w *waiter[T]) follow(ctx context.Context) error {
	empty, err := w.client.Scheme().New(w.gvk.GroupVersion().WithKind(w.gvk.Kind + "List"))
	if err != nil {
		return err
	}
	list := empty.(client.ObjectList)
	if w.stale {
		// Unlike a Get, a List yields a recent version.
		if err := w.client.List(ctx, list, w.selection("")); err != nil {
			return err
		}
		items, err := meta.ExtractList(list)
		if err != nil || len(items) == 0 && w.gone() || w.observe(items[0].(T)) {
			return err
		}
		w.version = list.GetResourceVersion()
	}
	events, err := w.client.Watch(ctx, list, w.selection(w.version))
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, events, func(event watch.Event) (bool, error) {
		switch event.Type {
		case watch.Error:
			return false, watchtools.ErrWatchClosed
		case watch.Deleted:
			return w.gone(), nil
		}
		return w.observe(event.Object.(T)), nil
	})
	return err
}

// observe reports whether a version of the object finishes the wait.
func (w *waiter[T]) observe(obj T) bool {
	if obj.GetUID() != w.last.GetUID() {
		return w.gone()
	}
	ok, err := w.done(obj)
	w.last, w.finished, w.result = obj, ok || err != nil, err
	return w.finished
}

// gone finishes the wait with NotFound, and returns true.
func (w *waiter[T]) gone() bool {
	err := apierrors.NewNotFound(schema.GroupResource{Group: w.gvk.Group, Resource: w.gvk.Kind}, w.last.GetName())
	err.ErrStatus.Message = fmt.Sprintf("%s %q was deleted", w.gvk.Kind, w.last.GetName())
	w.finished, w.result = true, err
	return true
}

func (w *waiter[T]) selection(resourceVersion string) *client.ListOptions {
	return &client.ListOptions{
		Namespace: w.last.GetNamespace(),
		Raw:       &metav1.ListOptions{FieldSelector: "metadata.name=" + w.last.GetName(), ResourceVersion: resourceVersion},
	}
}
