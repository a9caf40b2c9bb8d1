package node

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/diff"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/pods"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
	"paddock.dev/paddock/internal/node/server"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/storage"
	"paddock.dev/paddock/internal/storage/space"
)

// daemon feeds the node's parts from the API server, in the order that adoption needs.
type daemon struct {
	cfg      Config
	self     *corev1.Node
	listener net.Listener
	cache    cache.Cache
	copies   cache.Cache
	gvisor   *gvisor.Host
	images   *image.Store
	layers   *layer.Store
	network  *network.Network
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
	if err := follow(ctx, d.cache, &corev1.Pod{}, d.pods, d.pods.Sweep); err != nil {
		return err
	}
	if err := follow(ctx, d.copies, &paddock.SandboxSnapshot{}, d.parts.Snapshots, nil); err != nil {
		return err
	}
	if err := follow(ctx, d.cache, &paddock.SandboxSnapshot{}, d.parts.Snapshots, d.parts.Snapshots.Sweep); err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { keepRegistered(ctx, d.parts.API, d.self, d.registered) })
	background.Go(func() { wait.UntilWithContext(ctx, d.collect, collectInterval) })
	background.Go(func() {
		d.parts.Space.Run(ctx, func() []space.Holding { return d.holdings(ctx) }, d.pods.FreezeForDisk)
	})
	background.Go(func() { d.parts.Snapshots.UploadCheckpoints(ctx) })
	background.Go(func() { d.layers.Run(ctx, d.pods.TrimLayers) })
	background.Go(func() { wait.UntilWithContext(ctx, d.pods.TrimLayers, collectInterval) })
	background.Go(func() { d.parts.Memory.Run(ctx, d.pods.Killable) })
	return d.serve(ctx)
}

// follower keeps something on this machine for each object of a kind, by UID.
type follower[T client.Object] interface {
	Observe(context.Context, T)
	Forget(context.Context, T)
}

// follow returns once f has seen every object that exists, and goes on telling it of changes. It then
// calls sweep, unless that is nil, to remove what belongs to no object.
func follow[T client.Object](ctx context.Context, c cache.Cache, kind T, f follower[T], sweep func() error) error {
	informer, err := c.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	handler, err := informer.AddEventHandler(kube.Events[T]{
		Added:   func(object T, _ bool) { f.Observe(ctx, object) },
		Changed: func(_, object T) { f.Observe(ctx, object) },
		Gone:    func(object T) { f.Forget(ctx, object) },
	})
	if err != nil || !toolscache.WaitFor(ctx, "", handler.HasSyncedChecker()) || sweep == nil {
		return err
	}
	if err := sweep(); err != nil {
		log.FromContext(ctx).Error(err, "Removing what was deleted while the node was down")
	}
	return nil
}

func (d *daemon) serve(ctx context.Context) error {
	gate, err := newGate(d.cfg, d.parts.API)
	if err != nil {
		return err
	}
	routes := server.Handler(d.cfg.Name, d.pods, d.parts.Snapshots.History, diff.New(d.parts.Snapshots, d.images, d.gvisor), d.network)
	handler := gate.Handler(d.withTelemetry(routes), d.parts.Snapshots.Serve)
	api := overload.New(overload.Defaults()).Server(context.WithoutCancel(ctx), handler)
	api.TLSConfig = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: gate.Authorities(), MinVersion: tls.VersionTLS13}
	defer context.AfterFunc(ctx, func() { _ = api.Close() })()
	if err := api.ServeTLS(d.listener, d.cfg.CertFile, d.cfg.KeyFile); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

const (
	collectInterval = time.Minute

	// imageRetention is how long an image that nothing needs is kept, in case it is wanted again.
	imageRetention = 7 * 24 * time.Hour
	// With less than lowDiskBytes free it is shortRetention, which covers a Pod that is starting.
	shortRetention = 10 * time.Minute
	lowDiskBytes   = 5 << 30
)

// holdings lists what counts towards each namespace's share of the disk.
func (d *daemon) holdings(ctx context.Context) []space.Holding {
	claims := storage.Holdings(ctx, d.cache, d.cfg.Name, d.cfg.path(storageDir))
	return slices.Concat(claims, d.parts.Snapshots.Holdings(), d.layers.Holdings(), d.pods.Holdings())
}

// collect removes old checkpoints, and the images and builds of gVisor that nothing needs.
func (d *daemon) collect(ctx context.Context) {
	d.parts.Snapshots.History.Thin()
	retention := imageRetention
	if space.Check(d.cfg.DataDir, lowDiskBytes) != nil {
		retention = shortRetention
	}
	err := errors.Join(
		d.images.Collect(d.needed().Has, retention),
		d.parts.Snapshots.UnlessFetching(func() error { return d.gvisor.Collect(d.needed().Has) }),
	)
	if err != nil {
		log.FromContext(ctx).Error(err, "Collecting unused images")
	}
}

// needed holds the IDs of the builds and images that are in use.
func (d *daemon) needed() sets.Set[string] {
	needed := sets.New[string]()
	// Sandboxes on both sides, since state moves between them and snapshots in both directions.
	for _, contents := range slices.Concat(d.pods.Contents(), d.parts.Snapshots.Contents(), d.pods.Contents()) {
		needed.Insert(contents.Build)
		for _, c := range contents.Containers {
			needed.Insert(c.ImageID)
		}
	}
	return needed
}
