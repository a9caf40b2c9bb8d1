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
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
)

func TestARenewalIsDecidedOnTheSandboxAsItIs(t *testing.T) {
	pause := func(sb *agentsv1.Sandbox) {
		sb.Spec.OperatingMode, sb.Spec.ShutdownTime = agentsv1.SandboxOperatingModeSuspended, nil
	}
	extend := func(sb *agentsv1.Sandbox) { expireIn(sb, 24*time.Hour) }
	for name, tc := range map[string]struct {
		handler   func(*Server, http.ResponseWriter, *http.Request, *agentsv1.Sandbox) error
		meanwhile func(*agentsv1.Sandbox)
		code      int
		left      time.Duration
	}{
		"a timeout for one just paused at its expiry": {(*Server).setTimeout, pause, http.StatusConflict, 0},
		"a timeout replaces a later one":              {(*Server).setTimeout, extend, http.StatusNoContent, time.Hour},
		"a connect never shortens another's":          {(*Server).connect, extend, http.StatusOK, 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			stored := &agentsv1.Sandbox{Namespace: "team", Name: "a"}
			expireIn(stored, time.Second)
			s := &Server{live: fake.NewClientBuilder().WithScheme(kube.Scheme).Build()}
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			check(s.live.Create(t.Context(), stored))
			stale := stored.DeepCopy()
			tc.meanwhile(stored)
			check(s.live.Update(t.Context(), stored))

			reply := httptest.NewRecorder()
			if err := tc.handler(s, reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"timeout": 3600}`)), stale); err != nil {
				api.WriteError(reply, err)
			}
			check(s.live.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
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
