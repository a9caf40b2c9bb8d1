package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	controllermetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"paddock.dev/paddock/internal/controller/metrics"
	"paddock.dev/paddock/internal/gateway"
	"paddock.dev/paddock/internal/maintenance"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/console"
	"paddock.dev/paddock/internal/server/e2b"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/keys"
	"paddock.dev/paddock/internal/server/kubeproxy"
	"paddock.dev/paddock/internal/server/mcp"
	"paddock.dev/paddock/internal/server/router"
	"paddock.dev/paddock/internal/telemetry"
)

// newHandlers makes the adapters, and adds what they need to the manager.
func newHandlers(ctx context.Context, p parts, cfg Config) (h handlers, err error) {
	tokenKey, err := access.LoadKey(ctx, p.direct)
	if err != nil {
		return h, err
	}
	reviewer, apiKeys := auth.New(p.direct), keys.Checker{Cache: p.mgr.GetCache(), Live: p.direct}

	sdks, err := e2b.New(ctx, e2b.Config{
		Manager: p.mgr, Live: p.direct, Sandboxes: p.sandboxes, Reach: p.dialer, Nodes: p.nodes, Keys: apiKeys, TokenKey: tokenKey, Domain: cfg.SandboxDomain,
	})
	if err != nil {
		return h, err
	}
	h.e2bAPI, h.e2bTraffic = sdks.API(), sdks.Traffic()
	ports := router.New(p.dialer, reviewer)
	h.router, h.routerLookup, h.routerTunnel = ports, httpjson.Answer(ports.Lookup), http.HandlerFunc(ports.Tunnel)
	h.mcp = mcp.New(p.sandboxes).Handler(apiKeys.Namespace)
	if cfg.Gateway {
		if h.gateway, err = gateway.New(cfg.Kube, reviewer); err != nil {
			return h, err
		}
	}

	if h.health, err = newHealth(p.mgr, p.synced); err != nil {
		return h, err
	}
	registry := prometheus.NewRegistry()
	if err := metrics.Setup(p.mgr, registry); err != nil {
		return h, err
	}
	h.serverMetrics = kubeproxy.AuthorizePath(reviewer, telemetry.Metrics(registry))
	h.nodeMetrics = kubeproxy.AuthorizePath(reviewer, kubeproxy.NodeMetrics{Nodes: p.nodes})
	if cfg.PodMetrics {
		h.podMetrics = httpjson.Answer(kubeproxy.PodMetrics{Cache: p.mgr.GetCache(), Nodes: p.nodes, Reviewer: reviewer}.Answer)
	}
	if cfg.Maintenance && cfg.WebhookAddress != "" {
		webhook, err := maintenance.NewWebhook(p.direct, cfg.WebhookAddress, cfg.TLSCA)
		if err == nil {
			h.evictions, err = webhook, p.mgr.Add(webhook)
		}
		if err != nil {
			return h, fmt.Errorf("setting up maintenance: %w", err)
		}
	}
	h.verbs = kubeproxy.Verbs(p.sandboxes, reviewer)
	if h.kubernetes, err = kubeproxy.New(cfg.Kube, reviewer); err != nil {
		return h, err
	}

	h.console, err = console.New(console.Config{
		Kubernetes: newDispatcher(routeTable(h, cfg.SandboxDomain), viaConsole, p.synced), APIServer: cfg.Kube,
		SealKey: tokenKey.Digest("console", ""), Reviewer: reviewer, Sandboxes: p.dialer, URL: cfg.ConsoleURL,
	})
	return h, err
}

// newHealth is ready once synced is closed, and for as long as this replica reaches Kubernetes.
func newHealth(mgr manager.Manager, synced <-chan struct{}) (http.Handler, error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return telemetry.Health(
		[]telemetry.Check{telemetry.Working(controllermetrics.Registry)},
		[]telemetry.Check{telemetry.Started(synced), telemetry.Connected(api.RESTClient())},
	), nil
}
