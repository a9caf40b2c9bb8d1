package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconnectInterval is the least time between two attempts to reach an API server that is down.
const reconnectInterval = 500 * time.Millisecond

// NewInformer returns an informer that is current again soon after the API server is back. A plain
// one doubles its wait at each refused connection, and stays stale for a minute after the outage.
func NewInformer(source cache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	lw := cache.ToListerWatcherWithContext(source)
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc:  retryOnConnRefused[runtime.Object](lw.ListWithContext),
		WatchFuncWithContext: retryOnConnRefused[watch.Interface](lw.WatchWithContext),
	}, kind, resync, indexers)
}

// retryOnConnRefused repeats a request while nothing listens, which puts no load on any server.
// Every reply, including that of an overloaded server, is left to the informer's own backoff.
func retryOnConnRefused[T any](request func(context.Context, metav1.ListOptions) (T, error)) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, opts metav1.ListOptions) (result T, err error) {
		err = retryOutage(ctx, reconnectInterval, utilnet.IsConnectionRefused, func(ctx context.Context) error {
			result, err = request(ctx, opts)
			return err
		})
		return result, err
	}
}

// Index makes the cached objects of a kind findable by a key. Those whose key is "" are left out.
func Index[T client.Object](mgr interface{ GetFieldIndexer() client.FieldIndexer }, kind T, index string, key func(T) string) error {
	return mgr.GetFieldIndexer().IndexField(context.Background(), kind, index, func(obj client.Object) []string {
		if k := key(obj.(T)); k != "" {
			return []string{k}
		}
		return nil
	})
}

// Requests returns a request for each object in a namespace that an index has under key.
func Requests(ctx context.Context, cache client.Reader, list client.ObjectList, namespace, index, key string) []reconcile.Request {
	var requests []reconcile.Request
	err := cache.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy)
	if err == nil {
		err = meta.EachListItem(list, func(obj runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj.(client.Object))})
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read an index", "index", index)
	}
	return requests
}

// Events is an informer's handler that goes by UID, and so hides what a break in the watch does.
type Events[T client.Object] struct {
	// Added is told of each object once. late says that it is known to have existed for some time.
	Added   func(object T, late bool)
	Changed func(before, after T)
	// Gone gets the last state that was seen.
	Gone func(T)
}

// OnAdd implements cache.ResourceEventHandler.
func (e Events[T]) OnAdd(object any, existed bool) { e.Added(object.(T), existed) }

// OnUpdate implements cache.ResourceEventHandler.
func (e Events[T]) OnUpdate(before, after any) {
	if before.(T).GetUID() == after.(T).GetUID() {
		e.Changed(before.(T), after.(T))
		return
	}
	// The watch missed a deletion, so a new object of the same name looks like an update.
	e.Gone(before.(T))
	e.Added(after.(T), true)
}

// OnDelete implements cache.ResourceEventHandler.
func (e Events[T]) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	e.Gone(object.(T))
}
