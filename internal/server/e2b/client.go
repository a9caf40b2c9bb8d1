package e2b

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// liveClient reads from the API server, as the verbs need, but writes through the manager's client.
// That client's reads then reflect every call that has returned, so that lists can use the cache.
type liveClient struct {
	client.Client
	reads client.WithWatch
}

func (c liveClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reads.Get(ctx, key, obj, opts...)
}

func (c liveClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reads.List(ctx, list, opts...)
}

func (c liveClient) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	return c.reads.Watch(ctx, list, opts...)
}
