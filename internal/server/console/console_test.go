package console

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// newConsole returns a Console whose Kubernetes API repeats what it is asked.
func newConsole(t *testing.T, env *testenv.Env) *Console {
	t.Helper()
	c, err := New(Config{SealKey: strings.Repeat("k", 32), Reviewer: auth.New(env.Client), Kubernetes: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.URL, req.Header)
	})})
	testenv.Must(t, err)
	return c
}

func call(c *Console, request string, header http.Header) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	req, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	req.Header = header
	c.ServeHTTP(w, req)
	return w
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func TestSessionOpensOnlyTheConsolesRoutes(t *testing.T) {
	env := testenv.New(t)
	token := env.User(t, "ann").BearerToken
	foreign, err := newSeal(strings.Repeat("x", 32))
	testenv.Must(t, err)
	c := newConsole(t, env)
	exchange := func(c *Console, path, credential string) (answer struct{ Ticket, Token string }) {
		testenv.Must(t, json.NewDecoder(call(c, "POST "+path, bearer(credential)).Body).Decode(&answer))
		return answer
	}
	link := exchange(c, TicketPath, token).Ticket
	signedIn := exchange(newConsole(t, env), apiPath+"/sessions", link).Token // At another replica.

	asUser := "/api/v1/nodes?watch=1 map[Authorization:[Bearer " + token + "]"
	for want, header := range map[string]http.Header{
		asUser + "]":                             {"Authorization": {"Bearer " + signedIn}, "Cookie": {"a=b"}, "Impersonate-User": {"root"}},
		asUser + " Sec-Websocket-Protocol:[v5]]": {"Sec-Websocket-Protocol": {"v5" + sessionProtocol + signedIn}},
	} {
		if got := call(c, "GET /console/api/api/v1/nodes?watch=1", header).Body.String(); got != want {
			t.Errorf("the server got %s, want %s", got, want)
		}
	}

	impersonating := bearer(token)
	impersonating.Set("Impersonate-User", "bob")
	for _, tc := range []struct {
		request string
		header  http.Header
		want    int
	}{
		{"GET /apis", bearer(signedIn), 200},
		{"GET /apis", nil, 401},
		{"GET /apis", bearer(token), 401},
		{"GET /apis", bearer(link), 401},
		{"GET /apis", bearer(c.seal.close(session, token, time.Now())), 401},
		{"GET /apis", bearer(c.seal.close(session, "revoked", time.Now().Add(time.Hour))), 401},
		{"GET /apis", bearer(foreign.close(session, token, time.Now().Add(time.Hour))), 401},
		{"POST /tickets", bearer(signedIn), 401},
		{"POST /tickets", impersonating, 400},
		{"POST /sessions", bearer(signedIn), 401},
		{"POST /sessions", bearer(c.seal.close(ticket, token, time.Now())), 401},
		{"GET /api/v1/namespaces/a/secrets", bearer(signedIn), 404},
		{"GET /api/v1/namespaces/a/pods/b/proxy/", bearer(signedIn), 404},
		{"GET /api/v1/namespaces/a/services/b/proxy/", bearer(signedIn), 404},
		{"GET /api/v1/namespaces/a/pods/b/exec", bearer(signedIn), 404},
		{"GET /sandboxes/a/b%2Fproxy/exec", bearer(signedIn), 404},
		{"GET /sandboxes/a/b/exec", bearer(signedIn), 403},
		{"POST /apis/rbac.authorization.k8s.io/v1/clusterrolebindings", bearer(signedIn), 405},
	} {
		w := call(c, strings.Replace(tc.request, " ", " "+apiPath, 1), tc.header)
		if w.Code != tc.want {
			t.Errorf("%s with %.40v: got %d, want %d", tc.request, tc.header, w.Code, tc.want)
		}
	}
}

// busy refuses every review.
type busy struct{ client.Writer }

func (busy) Create(context.Context, client.Object, ...client.CreateOption) error {
	return apierrors.NewTooManyRequests("busy", 1)
}

func TestTicketSignsInOnceHoweverItIsSpelled(t *testing.T) {
	env := testenv.New(t)
	c := newConsole(t, env)
	text := c.seal.close(ticket, env.User(t, "ann").BearerToken, time.Now().Add(TicketLife))
	for i, step := range []struct {
		reviews client.Writer
		text    string
		want    int
	}{
		{busy{}, text, 429},
		{env.Client, text, 200},
		{env.Client, text, 401},
		{env.Client, text[:8] + "\n" + text[8:], 401},
		{env.Client, text[:8], 401},
		{env.Client, "", 401},
	} {
		c.cfg.Reviewer = auth.New(step.reviews)
		if got := call(c, "POST "+apiPath+"/sessions", bearer(step.text)).Code; got != step.want {
			t.Errorf("step %d: got %d, want %d", i, got, step.want)
		}
	}
}

func TestOnlyThePageRunsScripts(t *testing.T) {
	c := newConsole(t, testenv.New(t))
	for request, want := range map[string]string{
		"GET /console/":         "default-src 'none'; script-src 'nonce-",
		"GET /console/icon.svg": "sandbox",
		"GET /console/api/none": "sandbox",
	} {
		if got := call(c, request, nil).Header().Get("Content-Security-Policy"); !strings.HasPrefix(got, want) {
			t.Errorf("%s has the policy %q, want %q", request, got, want)
		}
	}
}

func TestBuildWithoutBundleSaysSo(t *testing.T) {
	w := httptest.NewRecorder()
	page{fstest.MapFS{"web/index.html": {}}}.serve(w, nil)
	if w.Code != http.StatusNotImplemented || !strings.Contains(w.Body.String(), "built without the console") {
		t.Errorf("got %d: %s", w.Code, w.Body)
	}
}

type agentFunc func(*http.Request) (*http.Response, error)

func (f agentFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAgentGetsNoCredentialAndSetsNoHeader(t *testing.T) {
	agent := agentFunc(func(req *http.Request) (*http.Response, error) {
		if got := fmt.Sprint(req.URL, req.Header); strings.Contains(got, "secret") || req.URL.String() != "/files?path=%2Fa" {
			t.Errorf("the agent got %s", got)
		}
		return &http.Response{StatusCode: http.StatusFound, Body: io.NopCloser(strings.NewReader("<script>")), Header: http.Header{
			"Content-Type": {"text/html"}, "Location": {"/"}, "Set-Cookie": {"a=b"}, "Www-Authenticate": {"Basic"}, "Service-Worker-Allowed": {"/"},
		}}, nil
	})
	req, w := httptest.NewRequest(http.MethodGet, "/anything?path=/a&username=secret", nil), httptest.NewRecorder()
	req.Header = http.Header{"Authorization": {"secret"}, "Cookie": {"secret"}}
	agentProxy(agent, filesPath).ServeHTTP(w, req)
	want := http.Header{
		"Content-Type": {"application/octet-stream"}, "Content-Security-Policy": {"sandbox"}, "X-Content-Type-Options": {"nosniff"}, "Cache-Control": {"no-store"},
	}
	if diff := cmp.Diff(want, w.Header()); diff != "" {
		t.Error(diff)
	}
}

// callAgent makes a request through agentProxy, to an agent that answers with these bytes. It returns
// the first reply, even if that is an interim one.
func callAgent(t *testing.T, answer string) *http.Response {
	t.Helper()
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, answer)
		}
	}))
	t.Cleanup(agent.Close)
	server := httptest.NewServer(agentProxy(agentFunc(func(req *http.Request) (*http.Response, error) {
		req.URL.Scheme, req.URL.Host = "http", agent.Listener.Addr().String()
		return agent.Client().Transport.RoundTrip(req)
	}), filesPath))
	t.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	testenv.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: server\r\n\r\n")
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Must(t, err)
	return resp
}

func TestAgentSendsNoInterimReply(t *testing.T) {
	const final = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
	for interim, want := range map[string]int{
		"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: other\r\n\r\n": http.StatusServiceUnavailable,
		"HTTP/1.1 103 Early Hints\r\nSet-Cookie: a=b\r\n\r\n":                               http.StatusOK,
	} {
		resp := callAgent(t, interim+final)
		resp.Body.Close()
		if resp.StatusCode != want || resp.Header.Get("Set-Cookie") != "" {
			t.Errorf("after %q: got %s with %v, want %d", interim, resp.Status, resp.Header, want)
		}
	}
}
