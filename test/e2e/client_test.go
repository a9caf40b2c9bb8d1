package e2e

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
)

func TestCLIActsOnlyOnASandboxsOwnPod(t *testing.T) {
	u := newCLIUser(t)
	u.apply(`{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {runtimeClassName: paddock,
  containers: [{name: main, image: paddock.local/base, command: [sleep, infinity]}]}}`)
	u.awaitCondition("pod/web", "Ready", "True")
	local := t.TempDir() + "/touched"
	u.check(os.WriteFile(local, nil, 0o644))
	refuses := func(cause string) {
		t.Helper()
		u.refuses(cause, "exec", "web", "--", "touch", "/tmp/touched")
		u.refuses(cause, "cp", local, "web:/tmp")
		u.refuses(cause, "cp", "web:/etc/passwd", local)
		u.refuses(cause, "logs", "web")
	}
	refuses(`no sandbox "web"`)

	u.apply(`{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: web}, spec: {podTemplate: {spec: {
  runtimeClassName: paddock, containers: [{name: main, image: paddock.local/base, command: [sleep, infinity]}]}}}}`)
	u.awaitCondition("sandbox/web", "Stalled", "True")
	refuses("is not running")
	u.equal("the Pod's files", u.kubectl("exec", "web", "--", "ls", "-A", "/tmp"), "")
}

func TestClientDial(t *testing.T) {
	u := newCLIUser(t)
	// It answers only once it has read to the end, and listens on loopback alone.
	u.must("create", "box", "--", "python3", "-c", `import socket
server = socket.create_server(("127.0.0.1", 7000))
while True:
    with server.accept()[0] as conn: conn.sendall(conn.makefile("rb").read().upper())`)
	sandboxes, err := paddockclient.NewForConfig(paddock.Config)
	u.check(err)
	key := client.ObjectKey{Namespace: u.namespace, Name: "box"}
	shout := func(port uint16, text string) (string, error) {
		conn, err := sandboxes.Dial(t.Context(), key, port)
		if err != nil {
			return "", err
		}
		defer conn.Close()
		u.check(conn.SetReadDeadline(time.Now()))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return "", err
		}
		_ = conn.SetReadDeadline(time.Time{}) // After a refusal, these fail, and the read says why.
		_, _ = io.WriteString(conn, text)
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		answer, err := io.ReadAll(conn)
		return string(answer), err
	}
	harness.Eventually(t, func() error { _, err := shout(7000, ""); return err })
	if got, err := shout(7000, strings.Repeat("a", 1<<20)); err != nil || got != strings.Repeat("A", 1<<20) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	if _, err := shout(7001, ""); err == nil || !strings.Contains(err.Error(), "nothing listens") {
		t.Errorf("a closed port gave %v", err)
	}
	u.must("pause", "box")
	if _, err := shout(7000, ""); !errors.Is(err, paddockclient.ErrPaused) {
		t.Errorf("a paused sandbox gave %v", err)
	}
}
