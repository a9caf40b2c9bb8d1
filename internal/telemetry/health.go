package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// checkTimeout is within that of the installed probes.
	checkTimeout = 4 * time.Second
	// verdictLife keeps callers, who show no credentials, from deciding how often the checks run.
	verdictLife = 250 * time.Millisecond
	// stuckAfter is far beyond any pass of a controller that will ever end.
	stuckAfter = 15 * time.Minute
	busyMetric = "workqueue_longest_running_processor_seconds"
)

// Check is one condition of health.
type Check struct {
	// Status is what callers are told while the check fails. The error goes only to the log.
	Status string
	Run    func(context.Context) error
}

// Health serves /healthz, which fails if only a restart would help, and /readyz, which also fails
// while the process should get no traffic.
func Health(live, ready []Check) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", &probe{checks: live})
	mux.Handle("GET /readyz", &probe{checks: slices.Concat(ready, live)})
	return mux
}

// Started fails until started is closed.
func Started(started <-chan struct{}) Check {
	return Check{starting, func(context.Context) error {
		select {
		case <-started:
			return nil
		default:
			return errStarting
		}
	}}
}

// Connected fails while the API server is out of reach or refuses the client's credentials.
func Connected(api rest.Interface) Check {
	return Check{"disconnected", func(ctx context.Context) error {
		// Priority and fairness exempts this path, so a busy API server still answers it.
		return api.Get().AbsPath("/livez").Param("exclude", "etcd").MaxRetries(0).Do(ctx).Error()
	}}
}

// Working fails while a controller, as its queue's metrics tell, is stuck on one object.
func Working(controllers prometheus.Gatherer) Check {
	return Check{"stuck", func(context.Context) error {
		families, _ := controllers.Gather() // What it could gather is enough, and a restart would not mend the rest.
		for _, family := range families {
			if family.GetName() != busyMetric {
				continue
			}
			for _, queue := range family.GetMetric() {
				if seconds := queue.GetGauge().GetValue(); seconds > stuckAfter.Seconds() {
					return fmt.Errorf("controller %s has been at one object for %.0f s", queue.GetLabel()[0].GetValue(), seconds)
				}
			}
		}
		return nil
	}}
}

const (
	healthy  = "ok"
	starting = "starting"
)

var errStarting = errors.New("still starting")

type probe struct {
	checks []Check

	mu      sync.Mutex
	status  string
	checked time.Time
}

func (p *probe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := p.verdict(r)
	w.Header().Set("Content-Type", "application/json")
	if status != healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintf(w, `{"status":%q}`+"\n", status)
}

func (p *probe) verdict(r *http.Request) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status != starting && time.Since(p.checked) < verdictLife { // Someone is waiting for the start.
		return p.status
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), checkTimeout)
	defer cancel()
	status := healthy
	for _, check := range p.checks {
		if err := check.Run(ctx); err != nil {
			if status = check.Status; status != p.status && status != starting {
				log.FromContext(ctx).Error(err, "A health check fails", "path", r.URL.Path, "status", status)
			}
			break
		}
	}
	p.status, p.checked = status, time.Now()
	return status
}
