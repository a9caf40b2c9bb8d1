// Package e2e tests Paddock as its users meet it: one real "paddock up", on real gVisor.
package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/test/harness"
)

var paddock *harness.Paddock

func TestMain(m *testing.M) { os.Exit(harness.Main(m, &paddock)) }

func (u cliUser) kubectl(args ...string) string {
	u.Helper()
	return paddock.Kubectl(u, u.args(args...)...)
}

func (u cliUser) apply(manifest string) {
	u.Helper()
	paddock.Must(u, manifest, "kubectl", u.args("apply", "-f", "-")...)
}

// sh runs a script in a sandbox and returns its output.
func (u cliUser) sh(sandbox, script string) string {
	u.Helper()
	return u.must("exec", sandbox, "--", "sh", "-ec", script)
}

func (u cliUser) pod(name string) *corev1.Pod {
	u.Helper()
	var pod corev1.Pod
	u.check(paddock.Client.Get(u.Context(), client.ObjectKey{Namespace: u.namespace, Name: name}, &pod))
	return &pod
}

// await waits until kubectl prints something that contains want.
func (u cliUser) await(want string, args ...string) {
	u.Helper()
	harness.Eventually(u, func() error {
		if got := paddock.Run(u, "", "kubectl", u.args(args...)...); !strings.Contains(got.Stdout, want) {
			return fmt.Errorf("kubectl %q: want %q in %v", args, want, got)
		}
		return nil
	})
}

// awaitField waits until a field of an object contains want.
func (u cliUser) awaitField(object, path, want string) {
	u.Helper()
	u.await(want, "get", object, "-o", "jsonpath={"+path+"}")
}

// awaitCondition waits until the object has a condition whose "status reason message" contains want.
func (u cliUser) awaitCondition(object, kind, want string) {
	u.Helper()
	u.await(want, "get", object, "-o", fmt.Sprintf(`jsonpath={.status.conditions[?(@.type==%q)]['status','reason','message']}`, kind))
}

func (u cliUser) equal(what, got, want string) {
	u.Helper()
	if got != want {
		u.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// counter answers each connection with an id and a count that exist only in its memory, and a
// checksum of the heap that it was told to fill.
const counter = `
import os, socket, sys, uuid, zlib
identity, count, heap = uuid.uuid4().hex, 0, os.urandom(int(sys.argv[1]) << 20)
server = socket.create_server(("", 8000))
while True:
    with server.accept()[0] as client:
        count += 1
        client.sendall(f"{identity}-{zlib.crc32(heap)} {count}".encode())
`

// createCounter makes a sandbox that runs counter, and returns its identity. Its count is then 1.
func (u cliUser) createCounter(name string, heapMiB int, flags ...string) (identity string) {
	u.Helper()
	u.must(append(append([]string{"create", name}, flags...), "--", "python3", "-c", counter, fmt.Sprint(heapMiB))...)
	return u.awaitCounter(name)
}

func (u cliUser) awaitCounter(name string) (identity string) {
	u.Helper()
	reply := u.must("exec", name, "--", "bash", "-c", "until cat 2>/dev/null </dev/tcp/127.0.0.1/8000; do sleep 0.05; done")
	identity, _, _ = strings.Cut(reply, " ")
	return identity
}

// counts checks a counter's next answer, with no retry: a verb returns when its result is usable.
func (u cliUser) counts(name, identity string, count int) {
	u.Helper()
	u.equal("answer of "+name, u.must("exec", name, "--", "bash", "-c", "cat </dev/tcp/127.0.0.1/8000"), fmt.Sprint(identity, " ", count))
}
