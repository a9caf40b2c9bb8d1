package nodes

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of TestEveryByteSurvivesRandomOperations")
	steps = flag.Int("steps", 20, "its number of operations")
)

func (u user) exec(sandbox string, command ...string) string {
	u.Helper()
	return u.cli(append([]string{"exec", sandbox, "--"}, command...)...)
}

func TestEveryByteSurvivesRandomOperations(t *testing.T) {
	u, random := newUser(t), rand.New(rand.NewPCG(*seed, 0))
	u.ctx = t.Context()
	u.cordon(other)
	current := "box"
	u.cli("create", current)
	u.exec(current, harness.StartChurn(fmt.Sprint(*seed))...)
	fork := func() string { return path.Base(u.cli("fork", current, "--ttl", "24h", "-o", "name")) }
	for step := range *steps {
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		switch previous, name := current, fmt.Sprint("step-", step); random.IntN(7) {
		case 0:
			u.cli("pause", current)
			u.cli("resume", current)
		case 1:
			current = fork()
			u.exec(previous, harness.CheckChurn()...)
			u.cli("rm", previous)
		case 2:
			u.cli("snapshot", previous, "--name", name)
			u.cli("create", name, "--from-snapshot", name)
			u.cli("rm", previous, "snapshot/"+name)
			current = name
		case 3:
			u.cli("snapshot", current, "--name", name)
			time.Sleep(1200 * time.Millisecond) // It gives up its own copies by then.
			u.cli("rm", "snapshot/"+name)
		case 4:
			u.cli("move", current)
		case 5:
			u.snapshotThroughAKill(current, name, time.Duration(random.IntN(200))*time.Millisecond)
		default: // Enough in a row for layers to be merged.
			for range 8 {
				u.cli("rm", fork())
			}
		}
		u.exec(current, harness.CheckChurn()...)
	}
	u.cli("rm", current)
	u.awaitNoLayers()
}

// snapshotThroughAKill checks the snapshot that a daemon finishes or takes again after it was killed.
func (u user) snapshotThroughAKill(sandbox, name string, after time.Duration) {
	u.Helper()
	node, taken := a, make(chan error, 1)
	if u.sandbox(sandbox).Status.NodeName == b.Name {
		node = b
	}
	go func() {
		_, err := u.verbs.Snapshot(u.ctx, u.key(sandbox), paddockclient.SnapshotOptions{Name: name})
		taken <- err
	}()
	time.Sleep(after)
	node.Kill()
	u.check(node.Start())
	u.check(<-taken)
	u.cli("create", name, "--from-snapshot", name)
	u.exec(name, harness.CheckChurn()...)
	u.cli("rm", name, "snapshot/"+name)
}

func (u user) layersInBucket() []string {
	u.Helper()
	keys, err := inBucket(nil, "list", u.layersKey())
	u.check(err)
	return strings.Fields(string(keys))
}

// awaitNoLayers waits until neither a node nor the bucket has a layer of the namespace.
func (u user) awaitNoLayers() {
	u.Helper()
	harness.Eventually(u, func() error {
		for _, node := range []*harness.Node{a, b, other} {
			if left, _ := os.ReadDir(filepath.Join(node.DataDir, "layers", u.namespace)); len(left) > 0 {
				return fmt.Errorf("%s still has %v", node.Name, left)
			}
		}
		if left := u.layersInBucket(); len(left) > 0 {
			return fmt.Errorf("the bucket still has %q", left)
		}
		return nil
	})
}

func (u user) layerFetches(node *harness.Node, layer string) int {
	return strings.Count(node.Log(), fmt.Sprintf(`msg="Fetched a layer" namespace=%s layer=%s`, u.namespace, layer))
}

func TestALayerIsSentAndKeptOnce(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	sum := u.exec("c", "sh", "-c", "head -c 48M /dev/urandom >/root/data; cksum /root/data")
	u.cli("snapshot", "c", "--name", "first")
	base := u.awaitSnapshot("first", uploaded).Status.Layers[0].Name
	u.cli("snapshot", "c", "--name", "second")
	u.awaitSnapshot("second", uploaded)
	if got := u.layersInBucket(); len(got) != 2 {
		t.Errorf("the bucket has %q", got)
	}

	undo := u.cordonAllBut(b)
	u.cli("create", "one", "--from-snapshot", "first")
	u.cli("create", "two", "--from-snapshot", "second")
	undo()
	u.cli("move", "c", "--to", b.Name)
	if got := u.layerFetches(b, base); got != 1 {
		t.Errorf("the first layer was fetched %d times", got)
	}

	// The bucket keeps it for the sandbox alone. Were it uploaded again, it would be whole again.
	u.cli("rm", "one", "two", "snapshot/first", "snapshot/second")
	time.Sleep(4 * time.Second)
	if !slices.Contains(u.layersInBucket(), u.layersKey()+base) {
		t.Fatal("the bucket has not kept the first layer")
	}
	u.check(putObject(u.layersKey()+base, []byte("not replaced")))
	u.awaitSnapshot(u.pause("c"), uploaded)
	if object, err := inBucket(nil, "get", u.layersKey()+base); string(object) != "not replaced" {
		t.Errorf("the first layer was uploaded again, with %d bytes (%v)", len(object), err)
	}
	u.check(u.resume("c"))
	if u.counts(c); u.exec("c", "cksum", "/root/data") != sum {
		t.Error("the file has changed")
	}
	u.cli("rm", "c")
	u.awaitNoLayers()
}

func TestAMoveSendsLayersAhead(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	sum := u.exec("c", "sh", "-c", "head -c 96M /dev/urandom >/root/data; cksum /root/data")
	moved, answered := make(chan error, 1), 0
	go func() { moved <- u.move("c", b.Name) }()
	for len(moved) == 0 {
		begun := paddockv1.MovingTo(u.sandbox("c")) != ""
		if u.counts(c); begun && u.sandbox("c").Status.NodeName == a.Name {
			answered++
		}
	}
	if u.check(<-moved); answered == 0 {
		t.Error("every call waited until it had moved")
	}
	if u.counts(c); u.exec("c", "cksum", "/root/data") != sum {
		t.Error("the file has changed")
	}
	// A single capture would have given a single layer.
	if layers := u.sandbox("c").Status.Memory.Layers; len(layers) < 2 {
		t.Errorf("it was restored from %q", layers)
	}
}
