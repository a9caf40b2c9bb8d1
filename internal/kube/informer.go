package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// knockInterval is the least time between two tries of an API server that is down.
const knockInterval = 500 * time.Millisecond

// NewInformer returns an informer that is current again soon after the API server is back. A plain
// one doubles its wait at each refused connection, and ends up blind for a minute after the outage.
func NewInformer(source cache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	lw := cache.ToListerWatcherWithContext(source)
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc:  knocking[runtime.Object](lw.ListWithContext),
		WatchFuncWithContext: knocking[watch.Interface](lw.WatchWithContext),
	}, kind, resync, indexers)
}

// knocking repeats a request while nothing listens, which burdens nobody. Every answer, and so an
// overloaded server's, is left to the informer and its backoff.
func knocking[T any](request func(context.Context, metav1.ListOptions) (T, error)) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, opts metav1.ListOptions) (T, error) {
		for first := true; ; first = false {
			result, err := request(ctx, opts)
			if !utilnet.IsConnectionRefused(err) {
				return result, err
			}
			if first {
				log.FromContext(ctx).Info("Waiting for the API server", "cause", err)
			}
			select {
			case <-ctx.Done():
				return result, err
			case <-time.After(wait.Jitter(knockInterval, 1)):
			}
		}
	}
}
