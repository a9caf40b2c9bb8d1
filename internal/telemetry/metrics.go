// Package telemetry is how Paddock's daemons show themselves: metrics, health and logs.
package telemetry

import (
	"net/http"
	"runtime"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"paddock.dev/paddock/internal/version"
)

// Metrics serves own beside what the process has anyway: the metrics of Go, of its controllers
// and of its Kubernetes clients. It checks no caller.
func Metrics(own *prometheus.Registry) http.Handler {
	own.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "paddock_build_info", Help: "Always 1.",
		ConstLabels: prometheus.Labels{"version": version.String(), "go_version": runtime.Version()},
	}, func() float64 { return 1 }))
	return promhttp.HandlerFor(prometheus.Gatherers{metrics.Registry, own}, promhttp.HandlerOpts{})
}

// Seconds returns the bounds of a histogram that spans a warm claim and the pull of a large image.
func Seconds() []float64 {
	return []float64{.005, .01, .025, .05, .075, .1, .15, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
}

var requests = sync.OnceValue(func() *prometheus.HistogramVec {
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "paddock_request_duration_seconds", Help: "Time to answer a request for a verb's URL or to E2B's API.", Buckets: Seconds(),
	}, []string{"route", "code"})
	metrics.Registry.MustRegister(histogram)
	return histogram
})

// Timed records each request to handler under route, which must come from a fixed set.
func Timed(route string, handler http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(requests().MustCurryWith(prometheus.Labels{"route": route}), handler)
}

// Gauges are those of one scrape.
type Gauges []*prometheus.GaugeVec

// New adds a gauge that has no series yet.
func (g *Gauges) New(name, help string, labels ...string) *prometheus.GaugeVec {
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	*g = append(*g, gauge)
	return gauge
}

// AtScrape is a Collector that makes its gauges afresh for each scrape, so that they cost nothing
// in between and no series outlives its subject. An error fails the scrape.
type AtScrape func(*Gauges) error

// Describe implements prometheus.Collector.
func (AtScrape) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (measure AtScrape) Collect(out chan<- prometheus.Metric) {
	var gauges Gauges
	if err := measure(&gauges); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	for _, gauge := range gauges {
		gauge.Collect(out)
	}
}
