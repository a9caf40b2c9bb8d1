package kubeproxy

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/server/httpjson"
)

func TestProxySwitchesProtocolsAsTheCaller(t *testing.T) {
	apiServer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		conn, stream, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", req.Header.Get("Upgrade"))
		line, _ := stream.ReadString('\n')
		fmt.Fprintf(conn, "%s|%s|%s", req.Header.Get("Authorization"), req.Header.Get("Impersonate-User"), line)
	}))
	apiServer.EnableHTTP2 = true
	apiServer.StartTLS()
	defer apiServer.Close()
	proxy, err := newProxy(&rest.Config{
		Host:        apiServer.URL,
		BearerToken: "the-server's",
		Impersonate: rest.ImpersonationConfig{UserName: "server"},
		CAData:      pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: apiServer.Certificate().Raw}),
	})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(proxy)
	defer server.Close()

	for want, header := range map[string]http.Header{
		"Bearer mine|me|ping\n": {"Upgrade": {"SPDY/3.1"}, "Authorization": {"Bearer mine"}, "Impersonate-User": {"me"}},
		"||ping\n":              {"Upgrade": {"websocket"}},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/exec", nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Header = header
		req.Header.Set("Connection", "Upgrade")
		resp, err := server.Client().Do(req)
		if err != nil || resp.StatusCode != http.StatusSwitchingProtocols {
			t.Fatalf("got %v and %v", resp, err)
		}
		fmt.Fprintln(resp.Body.(io.Writer), "ping")
		if got, err := bufio.NewReader(resp.Body).ReadString('\n'); got != want {
			t.Errorf("the API server saw %q (%v), want %q", got, err, want)
		}
		resp.Body.Close()
	}
}

func TestOnlyWhatCannotHaveBeenDoneIsRetried(t *testing.T) {
	refused, cut := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &net.OpError{Op: "read", Err: syscall.ECONNRESET}
	for _, tc := range []struct {
		method string
		err    error
		want   string
	}{{"GET", cut, "503 1"}, {"POST", refused, "503 1"}, {"POST", cut, "502 "}, {"PATCH", io.EOF, "502 "}} {
		w := httptest.NewRecorder()
		httpjson.WriteStatus(w, unreachable(&http.Request{Method: tc.method}, tc.err))
		if got := fmt.Sprint(w.Code, " ", w.Header().Get("Retry-After")); got != tc.want {
			t.Errorf("%s after %v: got %q, want %q", tc.method, tc.err, got, tc.want)
		}
	}
}

func TestProxyQuarantinesWhatPodsServe(t *testing.T) {
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Service-Worker-Allowed", "/")
	}))
	defer apiServer.Close()
	proxy, err := newProxy(&rest.Config{Host: apiServer.URL})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"/api/v1/namespaces/a/pods/b:80/proxy/sw.js": "sandbox|",
		"/api/v1/namespaces/a/services/b/%70roxy/":   "sandbox|",
		"/openapi/v3": "|/",
	} {
		w := httptest.NewRecorder()
		proxy.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if got := w.Header().Get("Content-Security-Policy") + "|" + w.Header().Get("Service-Worker-Allowed"); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
