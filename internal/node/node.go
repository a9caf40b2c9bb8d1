// Package node is the Paddock node: a daemon that registers a Node and runs its Pods straight on
// gVisor, where a kubelet and containerd would take a second to start one and could not restore it.
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/dataformat"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/kube/kubemanager"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/node/memory"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/pods"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
	"paddock.dev/paddock/internal/node/volume"
	"paddock.dev/paddock/internal/storage"
	"paddock.dev/paddock/internal/storage/space"
)

// Config describes a node.
type Config struct {
	Name string
	Kube *rest.Config
	// DataDir holds images, snapshots, checkpoints, volumes and the state of Pods.
	DataDir string
	// RuntimeDir holds runsc, its helpers and the agent.
	RuntimeDir string
	// Imports are image archives to load at start.
	Imports []string

	// Listen is the address of the node's API, which only clients of ClientCAFile may call.
	Listen                          string
	CertFile, KeyFile, ClientCAFile string
	// ProbeListen, if set, is an address that answers only for the node's health, with no TLS.
	ProbeListen string
	// Schedulable, unless nil, keeps the node from being ready until it is closed.
	Schedulable <-chan struct{}

	// PeerCertFile and PeerKeyFile are what the node shows to fetch snapshots from other nodes: a
	// client certificate for system:node:NAME. PeerCAFile signs those, and every node's CertFile.
	// Without them, the node neither fetches from nodes nor serves them.
	PeerCertFile, PeerKeyFile, PeerCAFile string
	// Bucket is the URL of a bucket that snapshots are uploaded to. It may be empty.
	Bucket string

	// Host is nil for a node that has its machine to itself.
	Host *Host

	PodCIDR, ServiceCIDR netip.Prefix
	APIPort              uint16
	DNS                  pods.DNS

	Defaults  pods.Defaults
	ForkLimit int
	ForkLease time.Duration
}

// Directories under Config.DataDir.
const (
	buildsDir      = "runtimes"
	checkpointsDir = "checkpoints"
	imagesDir      = "images"
	layersDir      = "layers"
	networkDir     = "network"
	podsDir        = "pods"
	snapshotsDir   = "snapshots"
	storageDir     = "volumes"
)

// CheckDataDir refuses a path that cannot be written in mount options.
func CheckDataDir(path string) error {
	if strings.ContainsAny(path, `,:\`) {
		return fmt.Errorf(`the path of the data directory, %q, must not contain , : or \`, path)
	}
	return nil
}

// Run serves until ctx ends. Sandboxes keep running after that, and the next Run adopts them.
func Run(ctx context.Context, cfg Config) (err error) {
	if err := CheckDataDir(cfg.DataDir); err != nil {
		return err
	}
	unix.Umask(0o022) // Directories that an image only implies, and mount points, take it.
	if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil {
		return err
	}
	if err := dataformat.Claim(cfg.DataDir); err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.path(podsDir), 0o700); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	self, err := describe(cfg, listener.Addr().(*net.TCPAddr).AddrPort())
	if err != nil {
		return err
	}

	registered := make(chan struct{})
	health, err := newHealth(cfg, registered)
	if err != nil {
		return err
	}
	stopProbes, err := serveProbes(cfg.ProbeListen, health)
	if err != nil {
		return err
	}
	defer stopProbes()

	if err := kube.AwaitAPIServer(ctx, cfg.Kube); err != nil {
		return err
	}
	mgr, err := kubemanager.New(cfg.Kube, manager.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Pod{}:              {Field: fields.OneTermEqualSelector("spec.nodeName", cfg.Name)},
		&paddock.SandboxSnapshot{}: {Field: fields.OneTermEqualSelector(paddock.SnapshotNodeField, cfg.Name)},
	}}})
	if err != nil {
		return err
	}
	d := &daemon{
		cfg: cfg, self: self, listener: listener, cache: mgr.GetCache(),
		health: health, registered: sync.OnceFunc(func() { close(registered) }),
	}
	if err := d.open(ctx, mgr); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.network.Close(), d.gvisor.Close()) }()
	d.pods = pods.NewManager(d.parts)
	if d.layers, err = layer.Open(cfg.path(layersDir)); err != nil {
		return err
	}
	if d.parts.Snapshots, err = newKeeper(ctx, cfg, d.pods, d.gvisor, d.layers); err != nil {
		return err
	}
	d.parts.Space.CouldGiveUp = d.parts.Snapshots.CouldGiveUp
	d.parts.Space.GiveUp = func(namespace string, urgent bool) bool { return d.parts.Snapshots.GiveUp(ctx, namespace, urgent) }
	if d.copies, err = watchCopies(mgr, cfg.Name); err != nil {
		return err
	}
	if err := errors.Join(cfg.watchNetwork(mgr, d.network), storage.Setup(mgr, cfg.Name, cfg.path(storageDir)), mgr.Add(d)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// open makes the parts that Pods are built from.
func (d *daemon) open(ctx context.Context, mgr manager.Manager) error {
	cfg, self := d.cfg, d.self
	protobuf := rest.CopyConfig(mgr.GetConfig())
	protobuf.ContentType = runtime.ContentTypeProtobuf
	api, err := kubernetes.NewForConfigAndClient(protobuf, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: api.CoreV1().Events("")})
	d.parts = &pods.Node{
		Dir: cfg.path(podsDir), HostIP: self.Status.Addresses[0].Address, Allocatable: self.Status.Allocatable,
		DNS: cfg.DNS, Defaults: cfg.Defaults, BesideKubelet: cfg.Host != nil,
		API: api, Live: mgr.GetAPIReader(), Cache: mgr.GetCache(),
		Events:  events.NewRecorder(kube.Scheme, corev1.EventSource{Component: "paddock-node", Host: cfg.Name}),
		Memory:  memory.NewGuard(gvisor.Pools),
		Space:   space.NewGuard(cfg.DataDir),
		Volumes: volume.NewManager(api, self.Status.Allocatable, cfg.path(storageDir)),
	}
	var opening errgroup.Group
	opening.Go(func() error {
		noNetwork, err := network.EmptyNamespace()
		if err != nil {
			return fmt.Errorf("making the gofers' network namespace: %w", err)
		}
		if d.gvisor, err = gvisor.NewHost(cfg.path(buildsDir), cfg.RuntimeDir, noNetwork); err == nil && cfg.Host == nil {
			d.gvisor.Total, err = totalOf(self)
		}
		return err
	})
	opening.Go(func() (err error) {
		d.images, err = openImages(ctx, cfg)
		return err
	})
	opening.Go(func() (err error) {
		d.network, err = network.Open(ctx, cfg.Network())
		return err
	})
	err = opening.Wait()
	d.parts.Runtime, d.parts.Images, d.parts.Network = d.gvisor, d.images, d.network
	return err
}

func openImages(ctx context.Context, cfg Config) (*image.Store, error) {
	store, err := image.Open(cfg.path(imagesDir))
	if err != nil {
		return nil, err
	}
	for _, archive := range cfg.Imports {
		if _, err := store.Import(ctx, archive); err != nil {
			return nil, err
		}
	}
	return store, nil
}

// Stop ends every sandbox of a node whose daemon is not running, and undoes their mounts.
func Stop(_ context.Context, dataDir string) error {
	cfg := Config{DataDir: dataDir}
	if err := gvisor.RemoveAll(cfg.path(podsDir)); err != nil {
		return err
	}
	return volume.NewManager(nil, nil, cfg.path(storageDir)).Collect(func(types.UID) bool { return false })
}

func (cfg Config) path(dir string) string { return filepath.Join(cfg.DataDir, dir) }
