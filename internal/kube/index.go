package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Index makes the cached objects of a kind findable by a key. Those whose key is "" are left out.
func Index[T client.Object](mgr manager.Manager, kind T, index string, key func(T) string) error {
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
