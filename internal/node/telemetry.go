package node

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/discovery"
	controllermetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"paddock.dev/paddock/internal/fsutil"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/telemetry"
)

// newHealth is ready once registered is closed, which is after the node has adopted its sandboxes.
func newHealth(cfg Config, registered <-chan struct{}) (http.Handler, error) {
	api, err := discovery.NewDiscoveryClientForConfig(cfg.Kube)
	if err != nil {
		return nil, err
	}
	ready := []telemetry.Check{telemetry.Started(registered)}
	if cfg.Schedulable != nil {
		ready = append(ready, telemetry.Started(cfg.Schedulable))
	}
	ready = append(ready, telemetry.Connected(api.RESTClient()), telemetry.Check{Status: "no disk", Run: func(context.Context) error {
		return unix.Access(cfg.path(podsDir), unix.W_OK) // Even for root, it fails once errors have made a filesystem read-only.
	}})
	return telemetry.Health([]telemetry.Check{telemetry.Working(controllermetrics.Registry)}, ready), nil
}

// serveProbes answers for the node's health, with no TLS, until it is stopped.
func serveProbes(address string, health http.Handler) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: health, ReadTimeout: 30 * time.Second}
	go server.Serve(listener) //nolint:errcheck // It ends only when stopped. Were it to fail, so would the probes.
	return func() { _ = server.Close() }, nil
}

// withTelemetry adds the node's metrics and health to its API.
func (d *daemon) withTelemetry(api http.Handler) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(telemetry.AtScrape(d.measure))
	mux := http.NewServeMux()
	mux.Handle("/", api)
	mux.Handle("GET "+nodeapi.MetricsPath, telemetry.Metrics(own))
	mux.Handle("GET /healthz", d.health)
	mux.Handle("GET /readyz", d.health)
	return mux
}

func (d *daemon) measure(g *telemetry.Gauges) error {
	set := func(name, help string, value float64) { g.New(name, help).WithLabelValues().Set(value) }
	sandboxes := d.pods.Sandboxes()
	var memory uint64
	for _, sandbox := range sandboxes {
		if usage, err := sandbox.Usage(); err == nil { // Otherwise it has just ended.
			memory += usage.MemoryBytes
		}
	}
	disk, err := fsutil.Statfs(d.cfg.DataDir)
	set("paddock_node_sandboxes", "Sandboxes that run on the node.", float64(len(sandboxes)))
	set("paddock_node_sandbox_memory_bytes", "Memory that they use.", float64(memory))
	set("paddock_node_allocatable_memory_bytes", "Memory that the node offers them.", d.self.Status.Allocatable.Memory().AsApproximateFloat64())
	set("paddock_node_disk_bytes", "Size of the data directory's filesystem.", float64(disk.Size()))
	set("paddock_node_disk_available_bytes", "Room on the data directory's filesystem.", float64(disk.Available()))
	return err
}
