package up

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"paddock.dev/paddock/test/harness"
)

func TestServing(t *testing.T) {
	p := harness.NewForTest(t)
	// Far longer than a socket's address may be, and hard on anything that splits or quotes it.
	p.DataDir = filepath.Join(p.DataDir, "it's a $long [path]", strings.Repeat("d", 120))
	t.Setenv("PADDOCK_LOG_FORMAT", "json")
	check(t, p.Start())
	value := createKeeper(t, p, "first")

	t.Run("a second up is refused", func(t *testing.T) {
		wantRefusal(t, runUp(t, p, "--listen", "127.0.0.1:0"), `another "paddock up"`)
		wantValue(t, p, "first", value)
	})
	t.Run("doctor knows that it runs", func(t *testing.T) {
		wantText(t, p.CLI(t, "doctor", "--listen", p.Listen), "is running in", "can run Paddock")
	})
	t.Run("the logs are quiet JSON", func(t *testing.T) { testLogs(t, p) })
	t.Run("credentials are private", func(t *testing.T) { testModes(t, p) })
	t.Run("the node has a node's rights", func(t *testing.T) { testNodeRights(t, p) })
	t.Run("Services work", func(t *testing.T) { testServices(t, p, value) })

	t.Run("a Pod runs at once in a new namespace", func(t *testing.T) {
		got := p.Kubectl(t, "-n", p.Namespace(t), "run", "plain", "--image=paddock.local/base", "-o", "jsonpath={.metadata.namespace}")
		p.Kubectl(t, "-n", got, "wait", "pod/plain", "--for=condition=Ready", "--timeout=1m")
	})
	t.Run("the local StorageClass is the default", func(t *testing.T) {
		wantText(t, p.Kubectl(t, "get", "storageclass"), "paddock-local (default)")
	})
	t.Run("another data directory runs beside it", func(t *testing.T) {
		other := start(t)
		createKeeper(t, other, "first")
		check(t, other.Stop())
		wantValue(t, p, "first", value)
	})
	t.Run("a Job that ends in an outage runs once", func(t *testing.T) { testJobInOutage(t, p) })
	t.Run("processes that die are restarted", func(t *testing.T) {
		for _, text := range []string{"libexec/etcd", "libexec/kube-apiserver", "paddock server"} {
			signalComponent(t, p, text, syscall.SIGKILL)
		}
		check(t, p.AwaitOutput("etcd ended"))
		harness.Eventually(t, func() error {
			_, err := ask(t, p, "first", "127.0.0.1")
			return err
		})
		wantValue(t, p, "first", value)
		p.CLI(t, "create", "later")
	})
}

func testModes(t *testing.T, p *harness.Paddock) {
	credentials := must(fs.Glob(os.DirFS(p.DataDir), "pki/*"))(t)
	if len(credentials) == 0 {
		t.Fatal("found no credentials")
	}
	for _, name := range append(credentials, "kubeconfig", "settings.json") {
		if mode := must(os.Stat(filepath.Join(p.DataDir, name)))(t).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	if mode := must(os.Stat(p.DataDir))(t).Mode().Perm(); mode != 0o700 {
		t.Errorf("the data directory has mode %v", mode)
	}

	logs := p.Output() + shell(t, `cat "$1"/logs/*`, p.DataDir)
	if token := p.Env("PADDOCK_TOKEN"); strings.Contains(logs, token) {
		t.Error("the token is in a log, or is empty")
	}
}

func testNodeRights(t *testing.T, p *harness.Paddock) {
	asNode := "--kubeconfig=" + filepath.Join(p.DataDir, "pki", "paddock-node.kubeconfig")
	p.Kubectl(t, "create", "secret", "generic", "unused")
	wantRefusal(t, p.Run(t, "", "kubectl", asNode, "get", "secret", "unused"), "Forbidden", "no relationship")
	node := p.Kubectl(t, "get", "nodes", "-o", "name")
	wantRefusal(t, p.Run(t, "", "kubectl", asNode, "label", node, "node-restriction.kubernetes.io/a=b"), "not allowed to modify labels")
}

func testServices(t *testing.T, p *harness.Paddock, value string) {
	p.Kubectl(t, "label", "pod/first", "role=keeper")
	p.Kubectl(t, "expose", "pod/first", "--name=keeper", "--port=8000", "--selector=role=keeper")
	p.CLI(t, "create", "caller")
	harness.Eventually(t, func() error {
		got, err := ask(t, p, "caller", "keeper.default.svc.cluster.local")
		if err == nil && got != value {
			t.Errorf("the Service answered %s, want %s", got, value)
		}
		return err
	})

	// The API server's own Service, with a certificate that the cluster's CA has signed.
	ca := field(t, p, "configmap/kube-root-ca.crt", `.data.ca\.crt`)
	status := p.Must(t, ca, "paddock", "exec", "-i", "caller", "--", "bash", "-c",
		`cat >/tmp/ca && curl -sS --cacert /tmp/ca -o /dev/null -w '%{http_code}' https://kubernetes.default.svc/api`)
	if status != "401" {
		t.Errorf("the API server answered %s to a call with no token, want 401", status)
	}
}

// The node sees the Job end, cannot say so, and is killed.
func testJobInOutage(t *testing.T, p *harness.Paddock) {
	p.Kubectl(t, "run", "once", "--image=paddock.local/base", "--restart=OnFailure", "--", "python3", "-c",
		`import socket; server = socket.create_server(("", 8000)); print("listening", flush=True); server.accept()`)
	harness.Eventually(t, func() error {
		if got := p.Run(t, "", "kubectl", "logs", "once"); got.Stdout != "listening\n" {
			return fmt.Errorf("the Pod is not listening: %v", got)
		}
		return nil
	})
	address, uid := field(t, p, "pod/once", ".status.podIP"), field(t, p, "pod/once", ".metadata.uid")

	signalComponent(t, p, "libexec/kube-apiserver", syscall.SIGSTOP)
	shell(t, `bash -c ': </dev/tcp/$0/8000' "$1"; while [ -e /run/paddock/"$2" ]; do sleep 0.05; done`, address, uid)
	signalComponent(t, p, "paddock node", syscall.SIGKILL)
	signalComponent(t, p, "libexec/kube-apiserver", syscall.SIGKILL) // With it goes the write that was on its way.

	harness.Eventually(t, func() error {
		if got := p.Run(t, "", "kubectl", "get", "pod/once", "-o", "jsonpath={.status.phase} {..restartCount}"); got.Stdout != "Succeeded 0" {
			return fmt.Errorf("want a Pod that succeeded at its first run: %v", got)
		}
		return nil
	})
}
