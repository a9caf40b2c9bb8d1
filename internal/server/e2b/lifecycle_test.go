package e2b

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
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

// The server's watch fails here, so each call ends just after its first write.
func TestACallThatFailsHasStoredAllOfItsIntent(t *testing.T) {
	for name, tc := range map[string]struct {
		handler func(*Server, http.ResponseWriter, *http.Request, *agentsv1.Sandbox) error
		mode    agentsv1.SandboxOperatingMode
		body    string
		stored  func(*agentsv1.Sandbox) bool
	}{
		"a connect has its timeout": {(*Server).connect, agentsv1.SandboxOperatingModeSuspended, `{"timeout": 60}`, func(sb *agentsv1.Sandbox) bool {
			return !sb.Suspended() && paddockv1.Lease(sb) == time.Minute
		}},
		"a pause ends processes only once it is restored": {(*Server).pause, agentsv1.SandboxOperatingModeRunning, `{"memory": false}`, func(sb *agentsv1.Sandbox) bool {
			pending := paddockv1.PendingSnapshot(sb)
			return sb.Suspended() && pending != "" && sb.Annotations[paddockv1.EndProcessesAnnotation] == pending
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sb := &agentsv1.Sandbox{Namespace: "team", Name: "a"}
			leaseFor(time.Hour).Apply(sb)
			sb.Spec.OperatingMode, sb.Status.PodUID = tc.mode, "pod"
			sb.Status.Conditions = []metav1.Condition{{Type: agentsv1.SandboxConditionReady.String(), Status: metav1.ConditionFalse}}
			s := serverOn(fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(sb).WithInterceptorFuncs(interceptor.Funcs{
				Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
					return nil, errors.New("killed")
				},
			}).Build())

			reply := call(s, tc.handler, sb, tc.body)
			testenv.Must(t, s.live.Get(t.Context(), client.ObjectKeyFromObject(sb), sb))
			if reply.Code != http.StatusInternalServerError || !tc.stored(sb) {
				t.Errorf("got %d %s, and stored mode %s with %v", reply.Code, reply.Body, sb.Spec.OperatingMode, sb.Annotations)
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
