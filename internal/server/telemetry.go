package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	controllermetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"paddock.dev/paddock/internal/controller/metrics"
	"paddock.dev/paddock/internal/telemetry"
)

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

func newMetrics(mgr manager.Manager) (http.Handler, error) {
	own := prometheus.NewRegistry()
	return telemetry.Metrics(own), metrics.Setup(mgr, own)
}
