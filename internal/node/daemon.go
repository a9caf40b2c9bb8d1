package node

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/activity"
	"paddock.dev/paddock/internal/node/pods"
	"paddock.dev/paddock/internal/node/server"
	"paddock.dev/paddock/internal/overload"
)

// daemon feeds the node's parts from the API server, in the order that adoption needs.
type daemon struct {
	cfg      Config
	self     *corev1.Node
	listener net.Listener
	cache    cache.Cache
	copies   cache.Cache
	parts    *pods.Node
	pods     *pods.Manager

	health http.Handler
	// registered is called whenever the Node is known to be Ready.
	registered func()
}

// Start implements manager.Runnable.
func (d *daemon) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer d.parts.Snapshots.Wait()
	defer d.pods.Wait()
	defer cancel()

	if _, err := d.cache.GetInformer(ctx, &corev1.Service{}); err != nil {
		return err
	}
	// Pods first: a capture that was cut short must find its source.
	if err := follow(ctx, d.cache, &corev1.Pod{}, d.pods); err != nil {
		return err
	}
	if err := follow(ctx, d.copies, &paddock.SandboxSnapshot{}, unswept{d.parts.Snapshots}); err != nil {
		return err
	}
	if err := follow(ctx, d.cache, &paddock.SandboxSnapshot{}, d.parts.Snapshots); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.serve(ctx) })
	group.Go(func() error { return keepRegistered(ctx, d.parts.API, d.self, d.registered) })
	group.Go(func() error { return d.collect(ctx) })
	group.Go(func() error { return d.guardDisk(ctx) })
	group.Go(func() error { return d.guardMemory(ctx) })
	return group.Wait()
}

// follower keeps something on this machine for each object of a kind, by UID.
type follower[T client.Object] interface {
	Observe(context.Context, T)
	Forget(context.Context, T)
	// Sweep removes what belongs to no object that has been observed.
	Sweep() error
}

// follow returns once f has seen every object that exists, and goes on telling it of changes.
func follow[T client.Object](ctx context.Context, c cache.Cache, kind T, f follower[T]) error {
	informer, err := c.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	handler, err := informer.AddEventHandler(kube.Events[T]{
		Added:   func(object T, _ bool) { f.Observe(ctx, object) },
		Changed: func(_, object T) { f.Observe(ctx, object) },
		Gone:    func(object T) { f.Forget(ctx, object) },
	})
	if err != nil || !toolscache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
		return err
	}
	if err := f.Sweep(); err != nil {
		log.FromContext(ctx).Error(err, "Removing what was deleted while the node was down")
	}
	return nil
}

func (d *daemon) serve(ctx context.Context) error {
	gate, err := newGate(d.cfg, d.parts.API)
	if err != nil {
		return err
	}
	handler := gate.Handler(d.withTelemetry(activity.Track(server.Handler(d.cfg.Name, d.pods, d.parts.Network), d.runs)), d.parts.Snapshots.Serve)
	api := overload.New(overload.Defaults()).Server(context.WithoutCancel(ctx), handler)
	api.TLSConfig = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: gate.Authorities(), MinVersion: tls.VersionTLS13}
	defer context.AfterFunc(ctx, func() { _ = api.Close() })()
	if err := api.ServeTLS(d.listener, d.cfg.CertFile, d.cfg.KeyFile); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (d *daemon) runs(pod types.NamespacedName) bool {
	_, err := d.pods.Sandbox(pod)
	return !errors.Is(err, pods.ErrNotFound)
}
