// Package kubelet tests "paddock server" on a cluster that has an ordinary kubelet and no Paddock node.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/cluster"
	"paddock.dev/paddock/test/harness"
)

var (
	kube *cluster.Cluster
	// editor has the role "edit" in the default namespace.
	editor *http.Client
)

func TestMain(m *testing.M) {
	if err := setUp(context.Background()); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func setUp(ctx context.Context) (err error) {
	if kube, err = cluster.Enter(); err != nil {
		return err
	}
	if err := kube.StartServer(ctx); err != nil {
		return err
	}
	if _, err := kube.Kubectl("", "create", "rolebinding", "editor", "--clusterrole=edit", "--serviceaccount=default:default"); err != nil {
		return err
	}
	config := rest.AnonymousClientConfig(kube.Config)
	if config.BearerToken, err = kube.Token(ctx, "default", "default"); err != nil {
		return err
	}
	editor, err = rest.HTTPClientFor(config)
	return err
}

// blueprint serves its host name, and a word that is new with each start.
const blueprint = `
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: ` + cluster.Image + `
          command: [sh, -c, "hostname >/tmp/name; cat /proc/sys/kernel/random/uuid >/tmp/start; exec httpd -f -p 8888 -h /tmp"]
          ports: [{containerPort: 8888}]
          readinessProbe: {tcpSocket: {port: 8888}, periodSeconds: 1}
`

func kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := kube.Kubectl(stdin, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func await(t *testing.T, object, path, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got, err := kube.Kubectl("", "get", object, "-o", "jsonpath={"+path+"}"); err != nil || got != want {
			return fmt.Errorf("%s of %s: got %q (%w), want %q", path, object, got, err, want)
		}
		return nil
	})
}

// expect sends a request as the editor, checks the reply's code and that it contains want, and returns it.
func expect(t *testing.T, method, url string, header http.Header, code int, want string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	resp, err := editor.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != code || !strings.Contains(string(body), want) {
		t.Errorf("%s %s: got %d %s (%v), want %d with %q", method, url, resp.StatusCode, body, err, code, want)
	}
	return string(body)
}

func to(sandbox string) http.Header { return http.Header{"X-Sandbox-Id": {sandbox}} }

func TestLifeOfASandbox(t *testing.T) {
	t.Parallel()
	kubectl(t, "apiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: web}\nspec:\n  service: true"+blueprint, "apply", "-f", "-")
	first := expect(t, "GET", cluster.ServerURL+"/start", to("web"), 200, "-") // The router waits for the start.
	await(t, "sandbox/web", `.status.conditions[?(@.type=="Ready")].message`, "Pod is Ready; Service Exists")
	await(t, "sandbox/web", ".status.serviceFQDN", "web.default.svc.cluster.local")
	await(t, "endpoints/web", ".subsets[0].addresses[0].ip", kubectl(t, "", "get", "sandbox/web", "-o", "jsonpath={.status.podIPs[0]}"))

	closed := to("web")
	closed.Set("X-Sandbox-Port", "9")
	expect(t, "GET", cluster.ServerURL+"/", closed, 502, "nothing listens")
	for _, verb := range []string{"pause", "fork", "snapshot"} {
		expect(t, "POST", cluster.ServerTLSURL+"/apis/agents.x-k8s.io/v1beta1/namespaces/default/sandboxes/web/"+verb, http.Header{}, 409, "an ordinary kubelet")
	}
	expect(t, "GET", cluster.ServerURL+"/start", to("web"), 200, first)

	kubectl(t, "", "patch", "sandbox/web", "--type=merge", "-p", `{"spec":{"operatingMode":"Suspended"}}`)
	await(t, "sandbox/web", `.status.conditions[?(@.type=="Suspended")].status`, "True")
	if left := kubectl(t, "", "get", "pod/web", "service/web", "--ignore-not-found", "-o", "name"); left != "service/web" {
		t.Errorf("a suspended sandbox has %q, want just its Service", left)
	}
	expect(t, "GET", cluster.ServerURL+"/start", to("web"), 502, "suspended")

	kubectl(t, "", "patch", "sandbox/web", "--type=merge", "-p", `{"spec":{"operatingMode":"Running"}}`)
	if expect(t, "GET", cluster.ServerURL+"/start", to("web"), 200, "-") == first {
		t.Error("the Pod from before the suspension still answers")
	}
}

func TestTheClientNeedsNoAgent(t *testing.T) {
	t.Parallel()
	kubectl(t, "apiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: plain}\nspec:"+blueprint, "apply", "-f", "-")
	await(t, "sandbox/plain", ".status.phase", "Running")
	c, err := paddock.NewForConfig(kube.Config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, key := t.Context(), client.ObjectKey{Namespace: "default", Name: "plain"}
	var out strings.Builder
	if code, err := c.Exec(ctx, key, paddock.Command{Args: []string{"sh", "-c", "cat; exit 3"}, Stdin: strings.NewReader("in"), Stdout: &out}); code != 3 || err != nil || out.String() != "in" {
		t.Errorf("exec gave %d, %v, %q", code, err, &out)
	}
	if err := c.WriteFile(ctx, key, "/tmp/new/page", []byte("written"), paddock.WriteOptions{}); err != nil {
		t.Error(err)
	}
	out.Reset()
	if size, err := c.ReadFile(ctx, key, "/tmp/new/page", &out, paddock.ReadOptions{Offset: 1}); size != 7 || err != nil || out.String() != "ritten" {
		t.Errorf("reading gave %d, %v, %q", size, err, &out)
	}
	if err := c.CopyOut(ctx, key, "/tmp/new", t.TempDir(), paddock.CopyOptions{}); !errors.Is(err, paddock.ErrNoAgent) {
		t.Errorf("copying gave %v", err)
	}
	conn, err := c.Dial(ctx, key, 8888)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET /new/page HTTP/1.0\r\n\r\n")
	if reply, err := io.ReadAll(conn); !strings.HasSuffix(string(reply), "written") {
		t.Errorf("the server said %q, %v", reply, err)
	}
}

func TestPoolAndClaim(t *testing.T) {
	t.Parallel()
	const group = "apiVersion: extensions.agents.x-k8s.io/v1beta1\n"
	kubectl(t, group+"kind: SandboxTemplate\nmetadata: {name: web}\nspec:"+blueprint+"---\n"+
		group+"kind: SandboxWarmPool\nmetadata: {name: warm}\nspec: {replicas: 1, sandboxTemplateRef: {name: web}}", "apply", "-f", "-")
	await(t, "swp/warm", ".status.readyReplicas", "1")
	members := func() string {
		return kubectl(t, "", "get", "sandboxes", "-l", "agents.x-k8s.io/warm-pool-sandbox", "-o", "jsonpath={.items[*].metadata.name}")
	}
	member := members()

	kubectl(t, group+"kind: SandboxClaim\nmetadata: {name: mine}\nspec: {warmPoolRef: {name: warm}}", "apply", "-f", "-")
	await(t, "sandboxclaim/mine", ".status.sandbox.name", member)
	expect(t, "GET", cluster.ServerURL+"/name", to(member), 200, member)
	harness.Eventually(t, func() error {
		if now := members(); now == "" || now == member {
			return fmt.Errorf("the pool holds %q, want a new member", now)
		}
		return nil
	})
}
