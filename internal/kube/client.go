package kube

import (
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// NewClient returns a client without a cache. Like a manager's, it speaks protobuf for built-in kinds.
func NewClient(cfg *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(unthrottled(cfg), client.Options{Scheme: Scheme})
}

// NewManager returns a manager with opts and the settings that Paddock's controllers count on.
// Above all, a read through its client never predates a write through it.
func NewManager(cfg *rest.Config, opts manager.Options) (manager.Manager, error) {
	opts.Scheme = Scheme
	opts.Cache.DefaultTransform = cache.TransformStripManagedFields()
	opts.Cache.NewInformer = NewInformer
	opts.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
	opts.Metrics = metricsserver.Options{BindAddress: "0"}
	return manager.New(unthrottled(cfg), opts)
}

// unthrottled leaves flow control to the API server's priority and fairness.
func unthrottled(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS = -1
	return cfg
}
