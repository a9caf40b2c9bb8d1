package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/nodeapi"
)

// uses are the routes whose requests last for as long as someone is in the sandbox.
var uses = []string{"/exec/{namespace}/{pod}/{container}", "/portForward/{namespace}/{pod}", nodeapi.TunnelRoute}

// trackActivity notes when each Pod was last used, and answers nodeapi.IdleRoute. Every way into a
// sandbox leads through its node, so this holds for all callers and replicas, and costs no write to
// the API. A Pod is forgotten some time after runs has become false for it.
func trackActivity(next http.Handler, runs func(types.NamespacedName) bool) http.Handler {
	t := &tracker{runs: runs, started: time.Now(), pods: map[types.NamespacedName]*record{}}
	mux := http.NewServeMux()
	mux.Handle("/", next)
	for _, route := range uses {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			defer t.begin(podName(r))()
			next.ServeHTTP(w, r)
		})
	}
	mux.HandleFunc(nodeapi.IdleRoute, func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(t.idle(podName(r))) // It fails only if the caller has gone.
	})
	return mux
}

type record struct {
	open  int
	ended time.Time
}

type tracker struct {
	runs    func(types.NamespacedName) bool
	started time.Time

	mu   sync.Mutex
	pods map[types.NamespacedName]*record
	kept int // How many records the latest sweep left.
}

func (t *tracker) begin(pod types.NamespacedName) (end func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.pods[pod]
	if r == nil {
		t.sweep()
		r = &record{}
		t.pods[pod] = r
	}
	r.open++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		r.open--
		r.ended = time.Now()
	}
}

// sweep waits for the records to double, so that its cost for each new one is constant.
func (t *tracker) sweep() {
	if len(t.pods) > 2*t.kept {
		maps.DeleteFunc(t.pods, func(pod types.NamespacedName, r *record) bool { return r.open == 0 && !t.runs(pod) })
		t.kept = len(t.pods)
	}
}

func (t *tracker) idle(pod types.NamespacedName) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch r := t.pods[pod]; {
	case r == nil:
		return time.Since(t.started)
	case r.open > 0:
		return 0
	default:
		return time.Since(r.ended)
	}
}
