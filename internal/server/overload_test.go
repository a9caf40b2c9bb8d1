package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/client-go/rest"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/server"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/keys"
	"paddock.dev/paddock/internal/testenv"
)

// share is how many calls, and how many streams, one tenant may have in these tests.
const share = 4

// testOverload fills the shares of env's namespace, where token may edit sandboxes and "a" is one.
func testOverload(t *testing.T, env *testenv.Env, cfg server.Config, token string) {
	c, err := rest.HTTPClientFor(&rest.Config{CAFile: cfg.TLSCert})
	testenv.Must(t, err)
	ctx, endFlood := context.WithCancel(t.Context())
	defer endFlood()
	type request struct {
		method, path string
		headers      []string
	}
	do := func(ctx context.Context, r request, body io.Reader) (*http.Response, error) {
		req, _ := http.NewRequestWithContext(ctx, r.method, "https://"+cfg.TLSListen+r.path, body)
		req.Header.Set("Content-Type", "application/json")
		for i := 0; i < len(r.headers); i += 2 {
			req.Header.Set(r.headers[i], r.headers[i+1])
		}
		return c.Do(req)
	}
	expect := func(r request, code int, text string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			resp, err := do(t.Context(), r, strings.NewReader("{}"))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			var body []byte
			if text != "" {
				body, _ = io.ReadAll(io.LimitReader(resp.Body, 500))
			}
			if retry := resp.Header.Get("Retry-After"); resp.StatusCode != code || !strings.Contains(string(body), text) || (retry != "") != (code == 429) {
				return fmt.Errorf("%s %s: got %s, Retry-After %q and %s", r.method, r.path, resp.Status, retry, body)
			}
			return nil
		})
	}
	// hold keeps a request open, with a body that never comes.
	hold := func(r request) {
		for ctx.Err() == nil {
			body, sender := io.Pipe()
			context.AfterFunc(ctx, func() { sender.CloseWithError(ctx.Err()) }) // The client waits for the body, even then.
			if resp, err := do(ctx, r, body); err == nil {
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
			sender.Close()
		}
	}
	keyOf := func(env *testenv.Env) []string {
		key, err := keys.Create(t.Context(), env.Client, env.Key("key"))
		testenv.Must(t, err)
		return []string{"X-Api-Key", key}
	}
	var sb agentsv1.Sandbox
	testenv.Must(t, env.Client.Get(t.Context(), env.Key("a"), &sb))
	secret, err := access.LoadKey(t.Context(), env.Client)
	testenv.Must(t, err)
	var (
		bearer    = []string{"Authorization", "Bearer " + token}
		sandboxes = "/apis/agents.x-k8s.io/v1beta1/namespaces/" + env.Namespace + "/sandboxes"
		pause     = request{"POST", sandboxes + "/nope/pause", bearer}
		get       = request{"GET", sandboxes + "/a", bearer}
		watch     = request{"GET", sandboxes + "?watch=true", bearer}
		list      = request{"GET", "/v2/sandboxes", keyOf(env)}
		neighbour = request{"GET", "/v2/sandboxes", keyOf(testenv.New(t))}
	)

	for range share {
		go hold(watch)
	}
	expect(watch, 429, `"kind":"Status"`)
	expect(request{"GET", "/", append([]string{"X-Sandbox-Id", "a", "X-Sandbox-Namespace", env.Namespace}, bearer...)}, 429, `{"detail":`)
	expect(request{"GET", "/health", []string{"E2b-Sandbox-Id", "a", "X-Access-Token", secret.Token(access.Envd, &sb)}}, 429, `{"code":429`)
	expect(get, 200, "")

	for range share {
		go hold(pause)
	}
	expect(pause, 429, `"reason":"TooManyRequests"`)
	expect(get, 429, `"kind":"Status"`)
	expect(list, 429, `{"code":429`)
	expect(request{"POST", "/kubernetes.kubernetes/ListDeployment", bearer}, 429, `"resource_exhausted"`)
	conn, err := grpc.NewClient("passthrough:///"+cfg.Listen, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testenv.Must(t, err)
	defer conn.Close()
	err = conn.Invoke(metadata.AppendToOutgoingContext(ctx, bearer...), "/kubernetes.kubernetes/ListDeployment", &emptypb.Empty{}, &emptypb.Empty{})
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a gRPC call gets %v", err)
	}
	expect(neighbour, 200, "[]")
	if code, reply := send(t, &rest.Config{Host: "http://" + cfg.Listen}, "GET", "/healthz", ""); code != http.StatusOK {
		t.Errorf("the health check gets %d %s", code, reply)
	}

	endFlood()
	expect(list, 200, "")
	expect(watch, 200, "")
}
