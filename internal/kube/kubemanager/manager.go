// Package kubemanager makes controller-runtime managers. It is apart from package kube so that the
// public client does not depend on them.
package kubemanager

import (
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"paddock.dev/paddock/internal/kube"
)

// New returns a manager with opts and the settings that Paddock's controllers count on.
// Above all, a read through its client never predates a write through it.
func New(cfg *rest.Config, opts manager.Options) (manager.Manager, error) {
	opts.Scheme = kube.Scheme
	opts.Cache.DefaultTransform = cache.TransformStripManagedFields()
	opts.Cache.NewInformer = kube.NewInformer
	opts.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
	opts.Metrics = metricsserver.Options{BindAddress: "0"}
	return manager.New(kube.Unthrottled(cfg), opts)
}

// Elect returns opts for one of several replicas, of which only the holder of a Lease runs
// controllers. It releases the Lease as it stops, so the program must end when its manager has.
func Elect(lease, namespace string, opts manager.Options) manager.Options {
	opts.LeaderElection, opts.LeaderElectionReleaseOnCancel = true, true
	opts.LeaderElectionID, opts.LeaderElectionNamespace = lease, namespace
	return opts
}
