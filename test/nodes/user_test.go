package nodes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
)

// user works in a namespace of its own.
type user struct {
	*testing.T
	ctx       context.Context
	namespace string
	verbs     *paddockclient.Client
}

func newUser(t *testing.T) user {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	u := user{t, ctx, paddock.Namespace(t), paddockclient.New(paddock.Client)}
	t.Cleanup(func() { // At once, so that the next test finds the nodes empty.
		u.check(paddock.Client.DeleteAllOf(context.Background(), &agentsv1.Sandbox{}, client.InNamespace(u.namespace)))
	})
	return u
}

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) refused(err error, cause string) {
	u.Helper()
	if !strings.Contains(fmt.Sprint(err), cause) {
		u.Fatalf("got %v, want an error with %q", err, cause)
	}
}

func (u user) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: u.namespace, Name: name}
}

func (u user) cli(args ...string) string {
	u.Helper()
	return paddock.CLI(u, append([]string{"-n", u.namespace}, args...)...)
}

func (u user) sandbox(name string) *agentsv1.Sandbox {
	u.Helper()
	sb := &agentsv1.Sandbox{}
	u.check(paddock.Client.Get(u.ctx, u.key(name), sb))
	return sb
}

func (u user) isOn(name string, node *harness.Node) {
	u.Helper()
	if sb := u.sandbox(name); sb.Status.NodeName != node.Name || sb.Is(agentsv1.SandboxConditionStateLost) {
		u.Fatalf("%s should be on %s with its memory: %+v", name, node.Name, sb.Status)
	}
}

// cordon lasts until undo is called or the test ends.
func (u user) cordon(nodes ...*harness.Node) (undo func()) {
	u.Helper()
	set := func(cordoned bool) {
		for _, node := range nodes {
			u.check(client.IgnoreNotFound(paddock.Cordon(node.Name, cordoned)))
		}
	}
	set(true)
	u.Cleanup(func() { set(false) })
	return func() { set(false) }
}

func (u user) cordonAllBut(node *harness.Node) (undo func()) {
	return u.cordon(slices.DeleteFunc([]*harness.Node{a, b, other}, func(n *harness.Node) bool { return n == node })...)
}

// counterProgram answers each request with an id and a count that exist only in its memory.
const counterProgram = `
import http.server, itertools, uuid
identity, counts = uuid.uuid4().hex, itertools.count(1)
class Counter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{identity} {next(counts)}".encode())
http.server.HTTPServer(("", 8000), Counter).serve_forever()
`

// counter is a sandbox that runs counterProgram, and its latest answer.
type counter struct {
	name, identity string
	count          int
}

func (u user) createCounter(name string, on *harness.Node, opts paddockclient.CreateOptions) *counter {
	u.Helper()
	defer u.cordonAllBut(on)()
	opts.Command = []string{"python3", "-c", counterProgram}
	_, err := u.verbs.Create(u.ctx, u.key(name), opts)
	u.check(err)
	u.isOn(name, on)
	c := &counter{name: name}
	harness.Eventually(u, func() error {
		answer, err := u.ask(name)
		if err == nil {
			_, err = fmt.Sscan(answer, &c.identity, &c.count)
		}
		return err
	})
	return c
}

// ask goes through the router.
func (u user) ask(name string) (string, error) {
	req, err := http.NewRequestWithContext(u.ctx, http.MethodGet, "http://"+paddock.Listen+"/count", nil)
	if err != nil {
		return "", err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + paddock.Config.BearerToken},
		"X-Sandbox-Id":  {name}, "X-Sandbox-Namespace": {u.namespace}, "X-Sandbox-Port": {"8000"},
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", resp.Status, answer)
	}
	return string(answer), err
}

// counts checks a counter's next answer, with no retry.
func (u user) counts(c *counter) {
	u.Helper()
	c.count++
	if got, err := u.ask(c.name); got != fmt.Sprint(c.identity, " ", c.count) {
		u.Fatalf("%s answered %q, %v; want %s %d", c.name, got, err, c.identity, c.count)
	}
}

// pause returns the name of the snapshot.
func (u user) pause(name string) string {
	u.Helper()
	u.check(u.verbs.Pause(u.ctx, u.key(name)))
	return paddockv1.PendingSnapshot(u.sandbox(name))
}

func (u user) resume(name string) error {
	_, err := u.verbs.Resume(u.ctx, u.key(name))
	return err
}

func (u user) awaitSnapshot(name string, done func(*paddockv1.SandboxSnapshot) bool) *paddockv1.SandboxSnapshot {
	u.Helper()
	snap := &paddockv1.SandboxSnapshot{}
	harness.Eventually(u, func() error {
		if u.check(paddock.Client.Get(u.ctx, u.key(name), snap)); !done(snap) {
			return fmt.Errorf("snapshot %s has labels %v and status %+v", name, snap.Labels, snap.Status)
		}
		return nil
	})
	return snap
}

func uploaded(snap *paddockv1.SandboxSnapshot) bool { return snap.Status.UploadedAt != nil }

func directory(node *harness.Node, snap *paddockv1.SandboxSnapshot) string {
	return filepath.Join(node.DataDir, "snapshots", string(snap.UID))
}

func (u user) objectKey(snap *paddockv1.SandboxSnapshot) string {
	return fmt.Sprintf("%s/snapshots/%s.tar", u.clusterKey(), snap.UID)
}

// layersKey begins the keys of the namespace's layers.
func (u user) layersKey() string { return fmt.Sprintf("%s/layers/%s/", u.clusterKey(), u.namespace) }

func (u user) clusterKey() string {
	u.Helper()
	var system corev1.Namespace
	u.check(paddock.Client.Get(u.ctx, client.ObjectKey{Name: "kube-system"}, &system))
	return string(system.UID)
}

// awaitNoTrace waits until neither a node nor the bucket has a snapshot.
func (u user) awaitNoTrace(snap *paddockv1.SandboxSnapshot) {
	u.Helper()
	harness.Eventually(u, func() error {
		for _, node := range []*harness.Node{a, b, other} {
			if _, err := os.Stat(directory(node, snap)); !errors.Is(err, os.ErrNotExist) {
				return fmt.Errorf("%s still has snapshot %s", node.Name, snap.Name)
			}
		}
		if keys, err := inBucket(nil, "list", u.objectKey(snap)); err != nil || len(keys) > 0 {
			return errors.Join(fmt.Errorf("the bucket still has %q", keys), err)
		}
		return nil
	})
}

// fetches counts the times that a node has fetched a snapshot from somewhere whose name begins so.
func (u user) fetches(node *harness.Node, snapshot, from string) int {
	return strings.Count(node.Log(), fmt.Sprintf(`msg="Fetched a snapshot" snapshot=%s from="%s`, u.key(snapshot), from))
}
