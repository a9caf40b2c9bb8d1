package e2e

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
	"paddock.dev/paddock/test/harness"
)

const mebibyte = 1 << 20

func (u cliUser) forkBox() string {
	u.Helper()
	return path.Base(u.must("fork", "box", "-o", "name"))
}

func (u cliUser) snapshotBox(name string) *paddockv1.SandboxSnapshot {
	u.Helper()
	u.must("snapshot", "box", "--name", name)
	snap := &paddockv1.SandboxSnapshot{}
	u.check(paddock.Client.Get(u.Context(), client.ObjectKey{Namespace: u.namespace, Name: name}, snap))
	return snap
}

func (u cliUser) layerPath(name string) string {
	return filepath.Join(paddock.DataDir, "node", "layers", u.namespace, name)
}

// awaitLayersBelow waits until the node has less than that in layers for the namespace.
func (u cliUser) awaitLayersBelow(limit int64) {
	u.Helper()
	harness.Eventually(u, func() error {
		var total int64
		for _, path := range glob(u.T, u.layerPath("*")) {
			if info, err := os.Stat(path); err == nil {
				total += info.Size()
			}
		}
		if total >= limit {
			return fmt.Errorf("the layers take %d bytes", total)
		}
		return nil
	})
}

// awaitShared waits until a sandbox keeps none of the heap and files of createWorked for itself.
func (u cliUser) awaitShared(sandbox string) {
	u.Helper()
	id := string(u.pod(sandbox).UID)
	harness.Eventually(u, func() error {
		memory, disk, err := gvisor.CostOf(id)
		if err == nil && (memory > 64*mebibyte || disk > 8*mebibyte) {
			return fmt.Errorf("%s takes %d MiB of memory and %d MiB of disk", sandbox, memory/mebibyte, disk/mebibyte)
		}
		return err
	})
}

// createWorked makes a counter with a heap of 96 MiB and a file of 64 MiB. It returns its identity and the file's checksum.
func (u cliUser) createWorked(name string) (identity, sum string) {
	u.Helper()
	return u.createCounter(name, 96), u.sh(name, "head -c 64M /dev/urandom >/root/data; cksum /root/data")
}

func TestSnapshotsAndForksCostWhatChanged(t *testing.T) {
	u := newCLIUser(t)
	identity, sum := u.createWorked("box")
	layers := paddockv1.LayerCounts{}
	if added := layers.Add(u.snapshotBox("first")); added < 160*mebibyte {
		t.Errorf("the first snapshot takes only %d bytes", added)
	}
	u.awaitShared("box")
	u.sh("box", "head -c 1M /dev/urandom >/root/more")
	if added := layers.Add(u.snapshotBox("second")); added > 12*mebibyte {
		t.Errorf("a change of 1 MiB takes %d bytes", added)
	}
	u.prints(`second +Ready +box +Named +[\d.]{1,5}MiB +1\d\d[\d.]*MiB +\w+`, "ls", "snapshot/second", "--no-headers")

	// A fork outlasts all that it came from.
	child := u.forkBox()
	u.must("rm", "box", "snapshot/first", "snapshot/second")
	u.counts(child, identity, 2)
	u.equal("the file", u.sh(child, "cksum /root/data"), sum)
	u.awaitShared(child)

	u.must("rm", child)
	u.awaitLayersBelow(1)
}

func TestALayerThatIsMostlyUnusedIsReclaimed(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1, "--checkpoint-interval", "off") // A checkpoint would keep the file.
	u.sh("box", "head -c 200M /dev/urandom >/root/data")
	u.must("rm", u.forkBox())
	u.sh("box", "rm /root/data")
	u.awaitLayersBelow(64 * mebibyte)
	u.must("pause", "box")
	u.must("resume", "box")
	u.counts("box", identity, 2)
}

func TestPagesInLayersCountAgainstTheMemoryLimit(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 160, "--memory", "256Mi")
	child := u.forkBox()
	if got := u.run("", "exec", child, "--", "python3", "-c", "import os, time; heap = os.urandom(140 << 20); time.sleep(60)"); got.Code != 137 {
		t.Errorf("a process that passed the limit ended with %v", got)
	}
	u.counts(child, identity, 2)
}

// damageLayer changes a byte in each MiB of the middle of a snapshot's largest layer, and returns its name.
// If silently, the time of the file stays, as when a disk fails.
func (u cliUser) damageLayer(snap *paddockv1.SandboxSnapshot, silently bool) string {
	u.Helper()
	var largest paddockv1.SnapshotLayer
	for _, layer := range snap.Status.Layers {
		if layer.SizeBytes > largest.SizeBytes {
			largest = layer
		}
	}
	file, err := os.OpenFile(u.layerPath(largest.Name), os.O_RDWR, 0)
	u.check(err)
	defer file.Close()
	before, err := file.Stat()
	u.check(err)
	for at := largest.SizeBytes / 4; at < largest.SizeBytes*3/4; at += mebibyte {
		_, err := file.WriteAt([]byte("damage"), at)
		if u.check(err); silently {
			u.check(os.Chtimes(file.Name(), time.Time{}, before.ModTime()))
		}
	}
	return largest.Name
}

func TestDamageToALayerIsNamed(t *testing.T) {
	for name, silently := range map[string]bool{"written to": false, "decayed": true} {
		t.Run(name, func(t *testing.T) {
			u := newCLIUser(t)
			u.must("create", "box")
			u.sh("box", "head -c 64M /dev/urandom >/root/data")
			snap := u.snapshotBox("saved")
			child := u.forkBox()
			u.must("rm", "box")
			layer := u.damageLayer(snap, silently)
			if got := u.run("", "exec", child, "--", "cksum", "/root/data"); got.Code == 0 || strings.Contains(got.Stdout, "/root/data") {
				t.Errorf("a damaged file was read: %v", got)
			}
			u.awaitCondition("sandbox/"+child, "StateLost", layer)
			u.refuses(layer, "create", "copy", "--from-snapshot", "saved")
		})
	}
}
