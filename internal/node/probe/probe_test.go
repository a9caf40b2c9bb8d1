package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestTally(t *testing.T) {
	// One result a second: + passes, - fails, ? is inconclusive. A dot is no new verdict.
	for _, tc := range []struct {
		period, successes, failures int32
		results, want               string
	}{
		{1, 1, 3, "+--+---+", "+..+..-+"},
		{1, 2, 1, "+-++-", ".-.+-"},
		{1, 1, 2, "+-??-", "+...-"},
		{3, 1, 2, "-----+", "...-.+"}, // Early retries do not hasten failure.
	} {
		tally := tally{spec: &corev1.Probe{PeriodSeconds: tc.period, SuccessThreshold: tc.successes, FailureThreshold: tc.failures}}
		got := []byte(tc.results)
		for i, result := range got {
			if !tally.add(map[byte]error{'-': errors.New("down"), '?': ErrInconclusive}[result], time.Unix(int64(i), 0)) {
				got[i] = '.'
			}
		}
		if string(got) != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestCheck(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() != "/health?deep=1" || r.Host != "app" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer web.Close()
	rpc, checks := grpc.NewServer(), health.NewServer()
	checks.SetServingStatus("down", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(rpc, checks)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = rpc.Serve(listener) }()
	defer rpc.Stop()

	target := Target{
		Container: &corev1.Container{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 80}}},
		IP:        netip.MustParseAddr("127.0.0.1"),
		Dial: func(_ context.Context, port uint16) (net.Conn, error) {
			return net.Dial("tcp", map[uint16]string{80: web.Listener.Addr().String(), 90: listener.Addr().String()}[port])
		},
		Exec: func(_ context.Context, argv []string, _ io.Writer) (int, error) { return len(argv) - 1, nil },
	}
	get := func(path string) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Scheme: corev1.URISchemeHTTP, Port: intstr.FromString("web"), Path: path, HTTPHeaders: []corev1.HTTPHeader{{Name: "Host", Value: "app"}},
		}}
	}
	for name, tc := range map[string]struct {
		handler corev1.ProbeHandler
		passes  bool
	}{
		"HTTP 200":         {get("/health?deep=1"), true},
		"HTTP 503":         {get("/other"), false},
		"open port":        {corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}}, true},
		"unknown port":     {corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("db")}}, false},
		"exit 0":           {corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"a"}}}, true},
		"exit 1":           {corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"a", "b"}}}, false},
		"gRPC serving":     {corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 90}}, true},
		"gRPC not serving": {corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 90, Service: new("down")}}, false},
	} {
		if err := target.Check(t.Context(), tc.handler); (err == nil) != tc.passes {
			t.Errorf("%s: %v", name, err)
		}
	}
}
