package nodes

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/placement"
	"paddock.dev/paddock/test/harness"
)

func (u user) createAll(count int, opts paddockclient.CreateOptions) (names []string, nodes sets.Set[string]) {
	u.Helper()
	var creating errgroup.Group
	for i := range count {
		name := fmt.Sprint("s", i)
		names = append(names, name)
		creating.Go(func() error {
			_, err := u.verbs.Create(u.ctx, u.key(name), opts)
			return err
		})
	}
	u.check(creating.Wait())
	nodes = sets.New[string]()
	for _, name := range names {
		nodes.Insert(u.sandbox(name).Status.NodeName)
	}
	return names, nodes
}

func TestSandboxesSpreadAndEachIsReached(t *testing.T) {
	u := newUser(t)
	names, nodes := u.createAll(6, paddockclient.CreateOptions{})
	if len(nodes) != 3 {
		t.Errorf("the sandboxes are on %v", nodes)
	}
	for _, name := range names {
		if got := u.cli("exec", name, "--", "cat", "/etc/hostname"); got != name {
			t.Errorf("an exec in %s ran in %s", name, got)
		}
	}
}

func TestANodeFetchesASnapshotOnceWithItsBuild(t *testing.T) {
	u := newUser(t)
	source := u.createCounter("source", other, paddockclient.CreateOptions{})
	u.cli("snapshot", "source", "--name", "golden")
	u.cordon(other)
	names, _ := u.createAll(6, paddockclient.CreateOptions{Snapshot: "golden"})
	for _, name := range names {
		u.counts(&counter{name, source.identity, source.count})
	}
	for _, node := range []*harness.Node{a, b} {
		if got := u.fetches(node, "golden", "node"); got != 1 {
			t.Errorf("%s fetched it %d times:\n%s", node.Name, got, node.Log())
		}
	}
	snap := u.awaitSnapshot("golden", func(snap *paddockv1.SandboxSnapshot) bool { return len(snap.Status.Copies) == 3 && uploaded(snap) })

	// A copy outlasts its daemon, and one that was deleted meanwhile does not.
	a.Kill()
	u.check(a.Start())
	u.cordon(b)
	u.cli("create", "late", "--from-snapshot", "golden")
	if got := u.fetches(a, "golden", ""); got != 1 {
		t.Errorf("after a restart it has been fetched %d times", got)
	}
	u.check(a.Stop())
	u.check(paddock.Client.Delete(u.ctx, snap))
	u.check(a.Start())
	u.awaitNoTrace(snap)
}

func TestAResumePrefersItsNodeAndAForkStaysThere(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	fork, err := u.verbs.Fork(u.ctx, u.key("c"), paddockclient.ForkOptions{Count: 3})
	u.check(err)
	for _, child := range fork {
		u.isOn(child.SandboxID, a)
	}
	u.pause(c.name)
	u.check(u.resume(c.name))
	u.isOn("c", a) // Although the others are emptier.

	u.pause(c.name)
	u.cordonAllBut(b)
	u.check(u.resume(c.name))
	u.isOn("c", b)
	u.counts(c)
}

func TestEvacuationLetsAPausedSandboxOutliveItsNode(t *testing.T) {
	u := newUser(t)
	doomed, err := paddock.NewNode()
	u.check(err)
	t.Cleanup(func() { u.check(harness.Lose(doomed)) })
	doomed.Flags = nil // No bucket.
	u.check(doomed.Start())
	c := u.createCounter("c", doomed, paddockclient.CreateOptions{})
	name := u.pause(c.name)

	nodes, err := placement.ListNodes(u.ctx, paddock.Client)
	u.check(err)
	snap := u.awaitSnapshot(name, func(snap *paddockv1.SandboxSnapshot) bool {
		u.check(nodes.Evacuate(u.ctx, paddock.Client, snap, doomed.Name))
		return !nodes.DependsOn(snap, doomed.Name)
	})
	u.check(harness.Lose(doomed))

	fork, err := u.verbs.Fork(u.ctx, u.key("c"), paddockclient.ForkOptions{})
	u.check(err)
	u.counts(&counter{fork[0].SandboxID, c.identity, c.count})
	u.check(u.resume(c.name))
	u.counts(c)
	if node := u.sandbox("c").Status.NodeName; !snap.HeldBy(node) {
		t.Errorf("it resumed on %s, and the copies are on %v", node, snap.Status.Copies)
	}
}

func TestAPausedSandboxOutlivesItsNodeInTheBucket(t *testing.T) {
	u := newUser(t)
	doomed := paddock.AddNodesForTest(t, 1)[0]
	c := u.createCounter("c", doomed, paddockclient.CreateOptions{})
	snap := u.awaitSnapshot(u.pause(c.name), uploaded)
	u.check(harness.Lose(doomed))
	u.cordonAllBut(a)

	// What arrives damaged is refused, and nothing is lost by that.
	layer := snap.Status.Layers[0].Name
	for key, cause := range map[string]string{u.objectKey(snap): "arrived damaged", u.layersKey() + layer: layer + " is damaged"} {
		object, err := inBucket(nil, "get", key)
		u.check(err)
		object[len(object)/2] ^= 1
		u.check(putObject(key, object))
		u.refused(u.resume(c.name), cause)
		object[len(object)/2] ^= 1
		u.check(putObject(key, object))
	}

	u.check(u.resume(c.name))
	u.counts(c)
	u.awaitNoTrace(snap)
}

func TestARunningSandboxOutlivesItsNodeInTheBucket(t *testing.T) {
	u := newUser(t)
	doomed := paddock.AddNodesForTest(t, 1)[0]
	c := u.createCounter("c", doomed, paddockclient.CreateOptions{})
	u.cli("checkpoint", c.name)
	prefix := fmt.Sprintf("%s/checkpoints/%s/", u.clusterKey(), u.namespace)
	awaitInBucket := func(want bool, suffix string) {
		harness.Eventually(t, func() error {
			if keys, err := inBucket(nil, "list", prefix); err != nil || bytes.Contains(keys, []byte(suffix)) != want {
				return errors.Join(err, fmt.Errorf("the bucket has %q", keys))
			}
			return nil
		})
	}
	awaitInBucket(true, ".tar")
	u.check(harness.Lose(doomed))

	harness.Eventually(t, func() error {
		if sb := u.sandbox(c.name); sb.Status.Recovery == nil || !sb.Is(agentsv1.SandboxConditionReady) || sb.Status.NodeName == doomed.Name {
			return fmt.Errorf("its status is %+v", sb.Status)
		}
		return nil
	})
	u.counts(c)
	u.cli("rm", c.name)
	awaitInBucket(false, u.namespace)
}

func TestAServerThatStartsRemovesOnlyLeftoversFromTheBucket(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	kept, leftover := u.awaitSnapshot(u.pause(c.name), uploaded), &paddockv1.SandboxSnapshot{UID: "deleted"}
	u.check(putObject(u.objectKey(leftover), []byte("left")))

	paddock.Kill()
	u.check(paddock.Start())
	u.awaitNoTrace(leftover)
	for _, key := range []string{u.objectKey(kept), foreignObject} {
		_, err := inBucket(nil, "get", key)
		u.check(err)
	}
	u.check(u.resume(c.name))
	u.counts(c)
}

func TestAnAlteredSnapshotIsReplacedFromTheBucket(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	snap := u.awaitSnapshot(u.pause(c.name), uploaded)
	pages := filepath.Join(directory(a, snap), snap.Status.Layers[0].Name)
	info, err := os.Stat(pages)
	u.check(err)
	u.check(os.WriteFile(pages, make([]byte, info.Size()), 0o600))

	u.check(u.resume(c.name))
	u.counts(c)
	if got := u.fetches(a, snap.Name, "the bucket"); got != 1 {
		t.Errorf("it was fetched %d times", got)
	}
}

func TestANodeGetsOnlyTheSnapshotsThatAreAssignedToIt(t *testing.T) {
	u := newUser(t)
	u.createCounter("c", a, paddockclient.CreateOptions{})
	u.cli("snapshot", "c", "--name", "private")
	snap := u.awaitSnapshot("private", (*paddockv1.SandboxSnapshot).Captured)
	var pod corev1.Pod
	u.check(paddock.Client.Get(u.ctx, u.key("c"), &pod))

	asB, err := b.PeerTLS()
	u.check(err)
	asOther, err := other.PeerTLS()
	u.check(err)
	expect := func(as *tls.Config, path string, want int) {
		t.Helper()
		caller := &http.Client{Transport: &http.Transport{TLSClientConfig: as, DisableKeepAlives: true}}
		resp, err := caller.Get("https://" + a.Address.String() + strings.ReplaceAll(path, "NS", u.namespace))
		u.check(err)
		defer resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("%s: got %s, want %d", path, resp.Status, want)
		}
	}
	files := "/snapshots/NS/private/" + string(snap.UID) + "/files"
	expect(asB, files, http.StatusForbidden)

	u.cordonAllBut(b)
	u.cli("create", "copy", "--from-snapshot", "private")
	expect(asB, files, http.StatusOK)
	expect(asOther, files, http.StatusForbidden)
	for _, path := range []string{
		"/containerLogs/NS/c/main", "/exec/NS/c/main?command=true", "/portForward/NS/c", "/tunnel/NS/c/" + string(pod.UID) + "/agent", "/stats/summary",
	} {
		expect(asB, path, http.StatusForbidden)
	}
}
