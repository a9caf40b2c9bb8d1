package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestHealth(t *testing.T) {
	for _, test := range []struct {
		name        string
		started     bool
		api         int
		busySeconds float64
		live, ready string
	}{
		{"healthy", true, http.StatusOK, 60, "ok", "ok"},
		{"starting", false, http.StatusOK, 0, "ok", "starting"},
		{"with credentials that have ended", true, http.StatusUnauthorized, 0, "ok", "disconnected"},
		{"with a stuck controller", true, http.StatusOK, 3600, "stuck", "stuck"},
	} {
		t.Run(test.name, func(t *testing.T) {
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(test.api) }))
			defer api.Close()
			started := make(chan struct{})
			if test.started {
				close(started)
			}
			queues := prometheus.NewRegistry()
			queues.MustRegister(AtScrape(func(g *Gauges) error {
				g.New(busyMetric, "", "controller").WithLabelValues("sandbox").Set(test.busySeconds)
				return nil
			}))
			client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: api.URL}).RESTClient()
			health := Health([]Check{Working(queues)}, []Check{Started(started), Connected(client)})

			for path, want := range map[string]string{"/healthz": test.live, "/readyz": test.ready} {
				reply := httptest.NewRecorder()
				health.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
				if (reply.Code == http.StatusOK) != (want == "ok") || reply.Body.String() != fmt.Sprintf("{\"status\":%q}\n", want) {
					t.Errorf("%s answers %d %s, want %s", path, reply.Code, reply.Body, want)
				}
			}
		})
	}
}
