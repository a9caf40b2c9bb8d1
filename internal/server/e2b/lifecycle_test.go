package e2b

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/testenv"
)

func TestARenewalIsDecidedOnTheSandboxAsItIs(t *testing.T) {
	endsIn := func(d time.Duration) func(*agentsv1.Sandbox) {
		return func(sb *agentsv1.Sandbox) { sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(d)) }
	}
	pause := func(sb *agentsv1.Sandbox) {
		sb.Spec.OperatingMode, sb.Spec.ShutdownTime = agentsv1.SandboxOperatingModeSuspended, nil
	}
	for name, tc := range map[string]struct {
		handler   func(*Server, http.ResponseWriter, *http.Request, *agentsv1.Sandbox) error
		meanwhile func(*agentsv1.Sandbox)
		code      int
		left      time.Duration
	}{
		"a timeout for one just paused at its expiry": {(*Server).setTimeout, pause, http.StatusConflict, 0},
		"a timeout replaces a later one":              {(*Server).setTimeout, endsIn(24 * time.Hour), http.StatusNoContent, time.Hour},
		"a connect never shortens another's":          {(*Server).connect, endsIn(24 * time.Hour), http.StatusOK, 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			stored := &agentsv1.Sandbox{Namespace: "team", Name: "a"}
			leaseFor(time.Second).Apply(stored)
			endsIn(time.Second)(stored)
			s := serverOn(fake.NewClientBuilder().WithScheme(kube.Scheme).Build())
			testenv.Must(t, s.live.Create(t.Context(), stored))
			stale := stored.DeepCopy()
			tc.meanwhile(stored)
			testenv.Must(t, s.live.Update(t.Context(), stored))

			reply := call(s, tc.handler, stale, `{"timeout": 3600}`)
			testenv.Must(t, s.live.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
			var left time.Duration
			if end := stored.Spec.ShutdownTime; end != nil {
				left = time.Until(end.Time).Round(time.Hour)
			}
			if reply.Code != tc.code || left != tc.left {
				t.Errorf("got %d %s and %s left, want %d and %s", reply.Code, reply.Body, left, tc.code, tc.left)
			}
		})
	}
}

func serverOn(c client.WithWatch) *Server {
	return &Server{live: c, cached: c, verbs: paddock.New(c)}
}

func call(s *Server, handler func(*Server, http.ResponseWriter, *http.Request, *agentsv1.Sandbox) error, sb *agentsv1.Sandbox, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	if err := handler(s, reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), sb); err != nil {
		api.WriteError(reply, err)
	}
	return reply
}
