package up

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/test/harness"
)

const pool = `
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: base}
spec:
  podTemplate:
    spec:
      runtimeClassName: paddock
      containers: [{name: main, image: paddock.local/base}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: pool}
spec:
  replicas: 1
  sandboxTemplateRef: {name: base}
`

// poolMember waits for the pool's one member, and returns its name.
func poolMember(t *testing.T, p *harness.Paddock) (name string) {
	t.Helper()
	harness.Eventually(t, func() error {
		name = p.Kubectl(t, "get", "sandboxes", "-l", "agents.x-k8s.io/warm-pool-sandbox="+kube.NameHash("pool"), "-o", "name")
		if len(strings.Fields(name)) != 1 {
			return fmt.Errorf("the pool holds %q", name)
		}
		return nil
	})
	p.Kubectl(t, "wait", name, "--for=condition=Ready", "--timeout=1m")
	return name
}

// e2bHandle returns a sandbox's tokens, as the E2B API gives them on the TLS port.
func e2bHandle(t *testing.T, p *harness.Paddock, name string) string {
	t.Helper()
	browser, err := rest.HTTPClientFor(rest.AnonymousClientConfig(p.Config))
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.Config.Host+"/v2/sandboxes/"+name+"/connect", nil)
	check(t, err)
	request.Header.Set("X-Api-Key", p.Env("E2B_API_KEY"))
	response, err := browser.Do(request)
	check(t, err)
	defer response.Body.Close()
	handle, err := io.ReadAll(response.Body)
	check(t, err)
	wantText(t, string(handle), "envdAccessToken")
	return string(handle)
}

func TestCtrlCPausesAndTheNextStartResumes(t *testing.T) {
	p := harness.NewForTest(t)
	found := hostState(t, p)
	check(t, p.Start())
	running, paused := createKeeper(t, p, "running"), createKeeper(t, p, "paused")
	p.CLI(t, "pause", "paused")
	p.Must(t, pool, "kubectl", "apply", "-f", "-")
	member := poolMember(t, p)
	p.Kubectl(t, "run", "plain", "--image=paddock.local/base")
	p.Kubectl(t, "wait", "pod/plain", "--for=condition=Ready", "--timeout=1m")
	plain, token := field(t, p, "pod/plain", ".metadata.uid"), p.Env("PADDOCK_TOKEN")
	key, handle := p.Env("E2B_API_KEY"), e2bHandle(t, p, "running")
	p.Kubectl(t, "create", "namespace", "doomed")
	p.CLI(t, "create", "box", "-n", "doomed")
	p.Kubectl(t, "delete", "namespace", "doomed", "--wait=false")

	check(t, p.Stop())
	wantText(t, p.Output(), "[1/1] paused default/running")
	if left := hostState(t, p); left != found {
		t.Errorf("the host was found as\n%s\nand left as\n%s", found, left)
	}
	wantRefusal(t, runUp(t, p, "--pod-cidr", "192.168.0.0/20"), "--pod-cidr cannot change")
	check(t, os.WriteFile(filepath.Join(p.DataDir, "images", "added.tar"), []byte("not an archive"), 0o600))
	wantRefusal(t, runUp(t, p), "added.tar")
	addImage(t, p, "example.test/added:1")

	check(t, p.Start())
	wantText(t, p.Output(), "[1/1] resumed default/running")
	wantValue(t, p, "running", running)
	if mode := field(t, p, "sandbox/paused", ".spec.operatingMode"); mode != "Suspended" {
		t.Errorf("the sandbox that its user paused is %s", mode)
	}
	if p.Env("E2B_API_KEY") != key || e2bHandle(t, p, "running") != handle {
		t.Error("the API key or the sandbox's tokens were replaced")
	}
	if poolMember(t, p) == member {
		t.Errorf("%s was not replaced", member)
	}
	if field(t, p, "pod/plain", ".metadata.uid") != plain || p.Env("PADDOCK_TOKEN") != token {
		t.Error("the plain Pod or the token was replaced")
	}
	harness.Eventually(t, func() error {
		if result := p.Run(t, "", "kubectl", "exec", "plain", "--", "true"); result.Code != 0 {
			return fmt.Errorf("the plain Pod does not run: %v", result)
		}
		return nil
	})
	p.CLI(t, "create", "added", "--image", "example.test/added:1")

	// Having been resumed by one start must not make the next undo its user's pause.
	p.CLI(t, "pause", "running")
	p.CLI(t, "resume", "paused")
	p.CLI(t, "create", "damaged", "--", "sh", "-c", "sleep infinity", "only-in-damaged")
	p.Signal(syscall.SIGHUP)
	check(t, p.Wait())
	shell(t, `grep -rlZ only-in-damaged "$1"/node/snapshots | xargs -0 truncate -s 0`, p.DataDir)
	check(t, p.Start())
	wantText(t, p.Output(), "could not resume default/damaged", "resumed default/paused")
	wantValue(t, p, "paused", paused)
	if mode := field(t, p, "sandbox/running", ".spec.operatingMode"); mode != "Suspended" {
		t.Errorf("the sandbox that its user paused is %s", mode)
	}
}

// addImage puts the base image into the data directory under another name.
func addImage(t *testing.T, p *harness.Paddock, name string) {
	t.Helper()
	shell(t, `cd "$1"; tar -xf "$2"/libexec/base-image.tar; sed -i "s|paddock.local/base:latest|$4|" manifest.json
		tar -cf "$3"/images/added.tar *`, t.TempDir(), p.Bin, p.DataDir, name)
}

func TestSandboxesOutliveAnUncleanStop(t *testing.T) {
	p := start(t)
	value := createKeeper(t, p, "kept")
	pod := field(t, p, "pod/kept", ".metadata.uid")
	wantAdopted := func(t *testing.T) {
		t.Helper()
		check(t, p.Start())
		wantValue(t, p, "kept", value)
		if field(t, p, "pod/kept", ".metadata.uid") != pod {
			t.Error("the Pod was replaced")
		}
	}

	t.Run("SIGKILL", func(t *testing.T) {
		p.Kill()
		harness.Eventually(t, func() error {
			if pid := p.Component(""); pid != 0 {
				return fmt.Errorf("%s outlives paddock up", p.Processes()[pid])
			}
			return nil
		})
		wantAdopted(t)
	})

	t.Run("a pause that fails", func(t *testing.T) {
		snapshots := filepath.Join(p.DataDir, "node", "snapshots")
		check(t, os.MkdirAll(snapshots, 0o700))
		check(t, syscall.Mount("full", snapshots, "tmpfs", 0, "size=64k"))
		err := p.Stop()
		check(t, syscall.Unmount(snapshots, syscall.MNT_DETACH))
		if err == nil {
			t.Error("the exit code was 0")
		}
		wantText(t, p.Output(), "could not pause default/kept", "left running: default/kept")
		wantAdopted(t)
	})

	t.Run("a second Ctrl-C", func(t *testing.T) {
		signalComponent(t, p, "paddock node", syscall.SIGSTOP) // So that the pause cannot end.
		p.Signal(syscall.SIGINT)
		harness.Eventually(t, func() error {
			if mode := field(t, p, "sandbox/kept", ".spec.operatingMode"); mode != "Suspended" {
				return fmt.Errorf("the sandbox is %s", mode)
			}
			return nil
		})
		if p.Stop() == nil {
			t.Error("the exit code was 0")
		}
		wantText(t, p.Output(), "stopped waiting")
		check(t, p.Start())
		wantValue(t, p, "kept", value)
	})
}
