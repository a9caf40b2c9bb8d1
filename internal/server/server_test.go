package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server"
	"paddock.dev/paddock/internal/testenv"
	"paddock.dev/paddock/internal/testenv/fakenode"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// start runs the server with its own rights, and returns once it is ready.
func start(t *testing.T, env *testenv.Env) server.Config {
	dir := t.TempDir()
	cfg := server.Config{
		Kube: env.ServerConfig(t), ClusterDomain: "cluster.local", LeaderElect: true, Gateway: true, PodMetrics: true, SandboxDomain: "boxes.example",
		Listen: freeAddress(t), TLSListen: freeAddress(t),
		TLSCert: filepath.Join(dir, "cert"), TLSKey: filepath.Join(dir, "key"),
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(cfg.TLSCert, certificate, 0o600))
	testenv.Must(t, os.WriteFile(cfg.TLSKey, key, 0o600))

	stopped := make(chan error, 1)
	go func() { stopped <- server.Run(t.Context(), cfg) }()
	t.Cleanup(func() { testenv.Must(t, <-stopped) })
	testenv.Eventually(t, func() error {
		resp, err := http.Get("http://" + cfg.Listen + "/readyz")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("readyz answers %s", resp.Status)
		}
		return nil
	})
	return cfg
}

func send(t *testing.T, cfg *rest.Config, method, path, body string) (int, string) {
	t.Helper()
	c, err := rest.HTTPClientFor(cfg)
	testenv.Must(t, err)
	req, err := http.NewRequestWithContext(t.Context(), method, cfg.Host+path, strings.NewReader(body))
	testenv.Must(t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.Do(req)
	testenv.Must(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	testenv.Must(t, err)
	return resp.StatusCode, string(reply)
}

func TestServer(t *testing.T) {
	env := testenv.New(t)
	fakenode.Start(t, env)
	var edit rbacv1.ClusterRole
	testenv.Must(t, env.Client.Get(t.Context(), client.ObjectKey{Name: "paddock:sandbox-edit"}, &edit))
	editorToken := env.User(t, "editor", append(edit.Rules, rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, ResourceNames: []string{"pauser"}, Verbs: []string{"impersonate"},
	})...).BearerToken
	pauserToken := env.User(t, "pauser", rbacv1.PolicyRule{
		APIGroups: []string{"agents.x-k8s.io"}, Resources: []string{"sandboxes/pause"}, ResourceNames: []string{"a"}, Verbs: []string{"create"},
	}).BearerToken
	// The server follows at first, and serves all the same.
	lease := &coordinationv1.Lease{
		Namespace: deploy.Namespace, Name: deploy.ServerAccount,
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}
	for _, obj := range []client.Object{
		lease,
		&rbacv1.Role{Namespace: deploy.Namespace, Name: "lead", Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"},
		}}},
		&rbacv1.RoleBinding{
			Namespace: deploy.Namespace, Name: "lead",
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "lead"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: deploy.Namespace, Name: deploy.ServerAccount}},
		},
	} {
		testenv.Must(t, env.Client.Create(t.Context(), obj))
	}
	limits := overload.Defaults()
	limits.Calls, limits.Streams = 2*share, 2*share
	server.SetLimits(limits)
	cfg := start(t, env)
	if code, reply := send(t, &rest.Config{Host: "http://" + cfg.Listen, Timeout: time.Minute}, http.MethodGet, "/v2/sandboxes", ""); code != http.StatusUnauthorized {
		t.Errorf("a call to the E2B API without a key gets %d %s", code, reply)
	}
	if code, reply := send(t, &rest.Config{Host: "http://" + cfg.Listen}, http.MethodGet, "/", ""); !strings.Contains(reply, "console") {
		t.Errorf("the plain listener's root does not lead to the console: %d %s", code, reply)
	}
	testenv.Must(t, env.Client.Delete(t.Context(), lease))

	caller := func(token, as string) *rest.Config {
		c := &rest.Config{Host: "https://" + cfg.TLSListen, BearerToken: token, CAFile: cfg.TLSCert}
		if as != "" {
			c.Impersonate.UserName = "system:serviceaccount:" + env.Namespace + ":" + as
		}
		return c
	}
	editor, pauser := caller(editorToken, ""), caller(pauserToken, "")
	sandboxes := "/apis/agents.x-k8s.io/v1beta1/namespaces/" + env.Namespace + "/sandboxes/"

	// This takes discovery, a write and a watch through the proxy.
	proxied, err := kube.NewClient(editor)
	testenv.Must(t, err)
	_, err = paddock.New(proxied).Create(t.Context(), env.Key("a"), paddock.CreateOptions{})
	testenv.Must(t, err)

	for _, tc := range []struct {
		who                *rest.Config
		method, path, body string
		code               int
		reply              string
	}{
		{pauser, "POST", "a/pause", "", 201, `{"kind":"SandboxPauseOptions","apiVersion":"agents.x-k8s.io/v1beta1"}`},
		{editor, "POST", "a/resume", `{"apiVersion":"agents.x-k8s.io/v1beta1","kind":"SandboxResumeOptions"}`, 201, "SandboxResumeOptions"},
		{editor, "POST", "a/snapshot", `{"name":"s"}`, 201, `"snapshotID":"s"`},
		{editor, "POST", "a/snapshot", `{"name":"s"}`, 409, "already exists"},
		{editor, "POST", "a/fork", `{"count":-1}`, 400, "negative"},
		{editor, "POST", "a/fork", `{"count":5}`, 400, "limit of 4"},
		{editor, "POST", "a/fork", `{"cuont":1}`, 400, "unknown field"},
		{editor, "POST", "a/fork", `{"count":1,"count":2}`, 400, "count"},
		{editor, "POST", "a/fork", `{"count":"many"}`, 400, "count"},
		{editor, "POST", "a/fork", `{"count":`, 400, "not a valid"},
		{editor, "POST", "a/fork", `{"kind":"SandboxPauseOptions"}`, 400, "SandboxPauseOptions"},
		{editor, "POST", "a/fork", strings.Repeat(" ", 20<<10), 413, "limit"},
		{editor, "POST", "a/fork?dryRun=All", "", 400, "dry run"},
		{editor, "GET", "a/fork", "", 405, `"kind":"Status"`},
		{editor, "POST", "nope/pause", "", 404, "nope"},
		{editor, "POST", "a%2Fb/pause", "", 404, "not found"},

		{pauser, "POST", "a/fork", "", 403, "sandboxes/fork"},
		{pauser, "POST", "b/pause", "", 403, "sandboxes/pause"},
		{caller("", ""), "POST", "a/pause", "", 401, "token"},
		{caller("wrong", ""), "POST", "a/pause", "", 401, "token"},
		{caller(editorToken, "pauser"), "POST", "a/fork", "", 403, ":pauser"},
		{caller(editorToken, "pauser"), "POST", "a/pause", "", 201, "SandboxPauseOptions"},
		{caller(pauserToken, "editor"), "POST", "a/fork", "", 403, "impersonate"},

		{editor, "GET", "a", "", 200, `"kind":"Sandbox"`},
		{pauser, "GET", "a", "", 403, ":pauser"},
		{caller(editorToken, "pauser"), "GET", "a", "", 403, ":pauser"},
		{caller("", ""), "GET", "a", "", 403, "system:anonymous"},
	} {
		if code, reply := send(t, tc.who, tc.method, sandboxes+tc.path, tc.body); code != tc.code || !strings.Contains(reply, tc.reply) {
			t.Errorf("%s %s %.40s: got %d %s, want %d with %s", tc.method, tc.path, tc.body, code, reply, tc.code, tc.reply)
		}
	}

	kubectl := exec.CommandContext(t.Context(), "../../bin/kubectl", "--kubeconfig", os.DevNull, "--server", editor.Host,
		"--certificate-authority", cfg.TLSCert, "--token", editorToken, "create", "--raw", sandboxes+"a/fork", "-f", "-")
	kubectl.Stdin, kubectl.Stderr = strings.NewReader(`{"count": 2}`), t.Output()
	out, err := kubectl.Output()
	testenv.Must(t, err)
	var result agentsv1.SandboxForkResult
	testenv.Must(t, json.Unmarshal(out, &result))
	if result.Kind != "SandboxForkResult" || len(result.Children) != 2 {
		t.Errorf("kubectl printed %s", out)
	}

	// The gateway acts with the caller's rights over TLS.
	if _, reply := send(t, editor, http.MethodPost, "/kubernetes.kubernetes/ListDeployment", "{}"); !strings.Contains(reply, `"403"`) || !strings.Contains(reply, ":editor") {
		t.Errorf("the gateway replies %s", reply)
	}

	t.Run("every protected route refuses a caller with no credential", func(t *testing.T) {
		anonymous, err := rest.HTTPClientFor(caller("", ""))
		testenv.Must(t, err)
		for _, req := range server.ProtectedRequests() {
			req.URL.Scheme, req.URL.Host, req.RequestURI = "https", cfg.TLSListen, ""
			resp, err := anonymous.Do(req)
			testenv.Must(t, err)
			body, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
				t.Errorf("%s %s: got %s %s", req.Method, req.URL, resp.Status, body)
			}
		}
	})
	t.Run("overload", func(t *testing.T) { testOverload(t, env, cfg, editorToken) })
}
