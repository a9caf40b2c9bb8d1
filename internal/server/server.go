// Package server is `paddock server`: the controllers, and the listeners in front of them.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/deploy"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/compose"
	"paddock.dev/paddock/internal/controller/build"
	"paddock.dev/paddock/internal/controller/claim"
	"paddock.dev/paddock/internal/controller/history"
	"paddock.dev/paddock/internal/controller/pool"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/controller/snapshot"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/kube/kubemanager"
	"paddock.dev/paddock/internal/maintenance"
	"paddock.dev/paddock/internal/migrate"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/server/reach"
)

// Config says how to run the server.
type Config struct {
	// Kube is the API server, with the server's own credentials.
	Kube *rest.Config
	// LeaderElect is for one of several replicas. All serve, and one runs the controllers.
	LeaderElect bool
	// ClusterDomain ends every Service's name in DNS.
	ClusterDomain string
	// ClaimLabelDomains are the domains of the labels that a claim may give its Pod.
	ClaimLabelDomains []string
	// Compositions runs the controllers of composite resources.
	Compositions bool
	// Gateway serves the API for apps, on both listeners.
	Gateway bool
	// Maintenance runs the controllers that approve maintenance and drain nodes.
	Maintenance bool
	// WebhookAddress is where the API server reaches TLSListen, which it trusts by the authority in
	// the file TLSCA. Empty leaves evictions alone.
	WebhookAddress, TLSCA string
	// Bucket is the URL of the bucket that nodes upload snapshots to. It may be empty.
	Bucket string

	// Listen is the address for plain HTTP.
	Listen string
	// ProbeListen, if set, is an address that answers only for the server's health.
	ProbeListen string
	// BehindTLSProxy lets Listen be an address beyond loopback.
	BehindTLSProxy bool
	// SandboxDomain ends the host names of sandboxes' ports. Empty means localhost.
	SandboxDomain string
	// ConsoleURL is where browsers reach the server. It may be empty.
	ConsoleURL string
	// TLSListen is the address of the TLS port, which presents TLSCert. The files are read
	// again when they change.
	TLSListen, TLSCert, TLSKey string

	// NodeCA, NodeClientCert and NodeClientKey are the files for mutual TLS with nodes.
	NodeCA, NodeClientCert, NodeClientKey string
	// PodMetrics has the server answer "kubectl top pod", where no metrics-server does.
	PodMetrics bool
}

// Run serves until ctx ends or a part fails.
func Run(ctx context.Context, cfg Config) error {
	if err := checkPlain(cfg.Listen, cfg.BehindTLSProxy); err != nil {
		return err
	}
	certificate, err := certwatcher.New(cfg.TLSCert, cfg.TLSKey)
	if err != nil {
		return fmt.Errorf("loading the TLS certificate: %w", err)
	}
	if err := kube.AwaitAPIServer(ctx, cfg.Kube); err != nil {
		return err
	}
	p, err := connect(ctx, cfg)
	if err != nil {
		return fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	if err := migrate.Run(ctx, p.direct); err != nil {
		return err
	}
	if err := addControllers(ctx, p, cfg); err != nil {
		return err
	}
	h, err := newHandlers(ctx, p, cfg)
	if err != nil {
		return err
	}
	table := routeTable(h, cfg.SandboxDomain)
	endpoints := []endpoint{
		{address: cfg.TLSListen, handler: newDispatcher(table, onTLS, p.synced), tls: &tls.Config{GetCertificate: certificate.GetCertificate}},
		{address: cfg.Listen, handler: newDispatcher(table, onPlain, p.synced)},
	}
	if cfg.ProbeListen != "" {
		endpoints = append(endpoints, endpoint{address: cfg.ProbeListen, handler: newDispatcher(table, onProbe, p.synced)})
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.mgr.Start(ctx) })
	group.Go(func() error {
		if p.mgr.GetCache().WaitForCacheSync(ctx) {
			close(p.synced)
		}
		return nil
	})
	group.Go(func() error { return certificate.Start(ctx) })
	group.Go(func() error { return serve(ctx, endpoints...) })
	return group.Wait()
}

// parts are what the controllers and the adapters share.
type parts struct {
	// mgr has caches and indexes on every replica, and runs controllers only on the leader.
	mgr manager.Manager
	// synced is closed once those caches have synced.
	synced chan struct{}
	// direct has no cache.
	direct    client.WithWatch
	nodes     *nodeapi.Dialer
	dialer    *reach.Client
	sandboxes *paddock.Client
}

func connect(ctx context.Context, cfg Config) (p parts, err error) {
	var opts manager.Options
	if cfg.LeaderElect {
		opts = kubemanager.Elect(deploy.ServerAccount, deploy.Namespace, opts)
	}
	if p.mgr, err = kubemanager.New(cfg.Kube, opts); err != nil {
		return p, err
	}
	if p.direct, err = kube.NewClient(cfg.Kube); err != nil {
		return p, err
	}
	if p.nodes, err = newNodeDialer(cfg, p.mgr.GetCache()); err != nil {
		return p, err
	}
	if p.dialer, err = reach.New(ctx, p.mgr, p.nodes); err != nil {
		return p, err
	}
	p.sandboxes = paddock.New(p.direct).WithCache(p.mgr.GetClient(), p.mgr.GetCache()).WithTransport(p.dialer).WithNodes(p.nodes)
	p.synced = make(chan struct{})
	return p, nil
}

// newNodeDialer reads the client certificate again when it changes. Without the files, only Pods on
// ordinary kubelets can be reached.
func newNodeDialer(cfg Config, nodes client.Reader) (*nodeapi.Dialer, error) {
	config, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: cfg.NodeCA, CertFile: cfg.NodeClientCert, KeyFile: cfg.NodeClientKey,
		NextProtos: []string{"http/1.1"},
	}})
	if err != nil {
		return nil, fmt.Errorf("loading the identity for nodes: %w", err)
	}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	return &nodeapi.Dialer{Nodes: nodes, TLS: config}, nil
}

func addControllers(ctx context.Context, p parts, cfg Config) error {
	mgr := p.mgr
	errs := []error{
		sandbox.Setup(mgr, cfg.ClusterDomain),
		sandbox.SetupIdle(mgr, p.nodes),
		snapshot.Setup(mgr, p.sandboxes),
		history.Setup(mgr, p.nodes),
		snapshot.SetupBucket(mgr, cfg.Bucket),
		template.Setup(mgr),
		build.Setup(mgr, p.direct, p.sandboxes, func(sb *agentsv1.Sandbox) *agentclient.Client { return p.dialer.Agent(reach.RefTo(sb)) }),
		pool.Setup(mgr),
		claim.Setup(mgr, cfg.ClaimLabelDomains),
	}
	if cfg.Compositions {
		errs = append(errs, compose.Setup(ctx, mgr))
	}
	if cfg.Maintenance {
		errs = append(errs, maintenance.Setup(mgr))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("setting up controllers: %w", err)
	}
	return nil
}
