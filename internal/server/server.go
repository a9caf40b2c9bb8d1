// Package server is `paddock server`: the controllers, and the listeners in front of them.
package server

import (
	"context"
	"crypto/tls"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/gateway"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/migrate"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/console"
	"paddock.dev/paddock/internal/server/e2b"
	"paddock.dev/paddock/internal/server/kubeproxy"
	"paddock.dev/paddock/internal/server/reach"
	"paddock.dev/paddock/internal/server/router"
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
	// ConsoleURL is where browsers reach the front door. It may be empty.
	ConsoleURL string
	// TLSListen is the address of the front door, which presents TLSCert. The files are read
	// again when they change.
	TLSListen, TLSCert, TLSKey string

	// NodeCA, NodeClientCert and NodeClientKey are the files for mutual TLS with nodes.
	NodeCA, NodeClientCert, NodeClientKey string
	// PodMetrics has the front door answer "kubectl top pod", where no metrics-server does.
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
	mgr, synced, err := newManager(cfg)
	if err != nil {
		return fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	if err := addControllers(ctx, mgr, cfg); err != nil {
		return err
	}
	direct, err := kube.NewClient(cfg.Kube)
	if err != nil {
		return err
	}
	if err := migrate.Run(ctx, direct); err != nil {
		return err
	}
	nodes, err := newNodeDialer(cfg, mgr.GetCache())
	if err != nil {
		return err
	}
	if err := sandbox.SetupIdle(mgr, nodes); err != nil {
		return err
	}
	sandboxes, err := reach.New(ctx, mgr, nodes)
	if err != nil {
		return err
	}
	reviewer := auth.New(direct)
	door, err := kubeproxy.New(cfg.Kube, paddock.New(direct), reviewer)
	if err != nil {
		return err
	}
	if door, err = addMaintenance(mgr, direct, cfg, door); err != nil {
		return fmt.Errorf("setting up maintenance: %w", err)
	}
	if cfg.PodMetrics {
		door = kubeproxy.PodMetrics{Cache: mgr.GetCache(), Nodes: nodes, Reviewer: reviewer}.Before(door)
	}
	sdks, err := e2b.New(ctx, e2b.Config{Manager: mgr, Started: synced, Live: direct, Reach: sandboxes, Nodes: nodes, Domain: cfg.SandboxDomain})
	if err != nil {
		return err
	}
	routes := router.New(sandboxes, reviewer)
	health, err := newHealth(mgr, synced)
	if err != nil {
		return err
	}
	scrapes := kubeproxy.Metrics{Nodes: nodes, Reviewer: reviewer}
	if scrapes.Server, err = newMetrics(mgr); err != nil {
		return err
	}
	// At the front door, /metrics is the API server's.
	door, plain := scrapes.Before(door), scrapes.Before(withHome(health), "/metrics")
	withMCP := newMCP(mgr.GetCache(), synced, direct, sandboxes)
	door, plain = withMCP(door), withMCP(plain)
	if cfg.Gateway {
		apps, err := gateway.New(cfg.Kube, reviewer)
		if err != nil {
			return err
		}
		// Behind the routes to sandboxes, which may serve gRPC's health and reflection themselves.
		door, plain = apps.Before(door), apps.Before(plain)
	}
	web, err := console.New(ctx, console.Config{Door: door, APIServer: cfg.Kube, Live: direct, Reviewer: reviewer, Sandboxes: sandboxes, URL: cfg.ConsoleURL})
	if err != nil {
		return fmt.Errorf("setting up the console: %w", err)
	}
	door, plain = web.Before(door), web.Before(plain)
	endpoints := []endpoint{
		{address: cfg.TLSListen, handler: sdks.Before(routes.BeforeKubernetes(door)), tls: &tls.Config{GetCertificate: certificate.GetCertificate}},
		{address: cfg.Listen, handler: sdks.Before(routes.Before(plain))},
	}
	if cfg.ProbeListen != "" {
		endpoints = append(endpoints, endpoint{address: cfg.ProbeListen, handler: health})
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return mgr.Start(ctx) })
	group.Go(func() error { return certificate.Start(ctx) })
	group.Go(func() error { return serve(ctx, endpoints...) })
	return group.Wait()
}
