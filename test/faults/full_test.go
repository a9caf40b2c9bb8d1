package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock.dev/paddock/internal/storage/space"
	"paddock.dev/paddock/test/harness"
)

func (u tenant) free() int64 {
	u.Helper()
	u.check(shell(`sync -f "$1"`, mountPoint())) // Until then, what was deleted is not free and what claims hold is.
	free, err := space.Free(paddock.DataDir)
	u.check(err)
	return free
}

// occupy takes up to so many bytes of the disk, as another program might, until release is called.
func (u tenant) occupy(bytes int64) (release func()) {
	u.Helper()
	path := filepath.Join(mountPoint(), "occupied")
	u.check(shell(`fallocate -l "$2" "$1" || test -s "$1"`, path, fmt.Sprint(bytes)))
	release = func() { u.check(shell(`rm -f "$1"; sync -f "$2"`, path, mountPoint())) }
	u.Cleanup(release)
	return release
}

const greedy = `
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: greedy}
spec:
  volumeClaimTemplates:
    - {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %[1]d}}}}
    - {metadata: {name: b}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %[1]d}}}}
  podTemplate:
    spec:
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: main
          image: paddock.local/base
          volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}, {name: scratch, mountPath: /scratch}]
`

// fill writes 120 MiB to each of its directories. Its pace keeps the test from depending on how
// soon a busy machine runs the node.
const fill = `python3 -c '
import sys, time
files = [open(dir + "/big", "wb", 0) for dir in sys.argv[1:]]
for _ in range(60):
    for file in files:
        file.write(bytes(2 << 20))
    time.sleep(0.02)
' %s >/dev/null 2>&1 &`

func TestATenantThatFillsTheDiskStopsOnlyItself(t *testing.T) {
	for name, dirs := range map[string]string{"root and emptyDir": "/root /scratch", "claims": "/a /b"} {
		t.Run(name, func(t *testing.T) {
			u, neighbour := newTenant(t), tenant{t, paddock.Namespace(t)}
			neighbour.must("create", "modest")
			neighbourUnchanged := neighbour.remember("modest")
			release := u.occupy(u.free() - space.Reserve - 200<<20)
			u.apply(fmt.Sprintf(greedy, 160<<20))
			u.awaitCondition("greedy", "Ready", "True")
			unchanged := u.remember("greedy")
			u.sh("greedy", fmt.Sprintf(fill, dirs))

			u.awaitCondition("greedy", "Ready", "share of the node's disk")
			u.refuses("share of the node's disk", "exec", "greedy", "--", "true")
			if free := u.free(); free < space.Reserve/2 {
				t.Errorf("only %d MiB are free", free>>20)
			}
			neighbour.sh("modest", "head -c 1M /dev/zero >/more")
			neighbourUnchanged()
			neighbour.must("rm", "modest")

			release()
			u.awaitCondition("greedy", "Ready", "True")
			u.sh("greedy", fmt.Sprintf("for dir in %s; do until [ $(stat -c %%s $dir/big) = %d ]; do sleep 0.1; done; done", dirs, 120<<20))
			unchanged()
			u.must("rm", "greedy")
		})
	}
	if strings.Contains(paddock.Output(), "will be restarted") {
		t.Errorf("a part of Paddock went down:\n%s", paddock.Output())
	}
}

func TestADiskThatAnotherProgramFills(t *testing.T) {
	u := newTenant(t)
	u.must("create", "box", "--", "sh", "-c", "while :; do cat /say; sleep 0.05; done 2>/dev/null")
	unchanged := u.remember("box")
	_, err := os.Stat(nodePath("ballast"))
	u.check(err)

	release := u.occupy(diskBytes)
	u.awaitEmpty(nodePath("ballast"))
	harness.Eventually(t, func() error { // etcd may have had to start again.
		if got := paddock.Run(t, "", "kubectl", "label", "--overwrite", "namespace", u.namespace, "disk=full"); got.Code != 0 {
			return fmt.Errorf("%v", got)
		}
		return nil
	})
	for _, verb := range []string{"pause", "snapshot", "fork"} {
		u.refuses("no space left", verb, "box")
	}
	u.refuses("no space left", "create", "another")
	u.sh("box", "head -c 1M /dev/zero >/proc/1/fd/1; echo after >/say")
	unchanged()
	u.awaitEmpty(nodePath("snapshots", "*"))

	release()
	u.await("dropped while the node's disk was full\nafter\n", "logs", "box")
	u.must("pause", "box")
	u.must("resume", "box")
	unchanged()
}

func TestChangingAFileInALayerOnAFullDisk(t *testing.T) {
	u := newTenant(t)
	u.must("create", "box")
	unchanged := u.remember("box")
	sum := u.sh("box", "head -c 8M /dev/urandom >/root/data; cksum /root/data")
	u.must("pause", "box")
	u.must("resume", "box")
	// The files are opened first, and the disk is kept full, so that nothing else needs or finds room.
	u.sh("box", `mkfifo /dev/shm/go; setsid python3 -c '
import errno, os
fd = os.open("/root/data", os.O_RDWR)
open("/dev/shm/go").read()
for change in lambda: os.ftruncate(fd, 5_000_001), lambda: os.pwrite(fd, b"changed", 3_000_000):
    try:
        print(change())
    except OSError as error:
        print(errno.errorcode[error.errno])
' >/dev/shm/said 2>&1 &`)
	release := u.occupy(diskBytes)
	u.awaitEmpty(nodePath("ballast"))
	u.check(shell(`sync -f "$1"; cat /dev/zero >>"$1/occupied" || true`, mountPoint()))
	said := u.sh("box", "echo >/dev/shm/go; until [ -s /dev/shm/said ]; do sleep 0.05; done; cat /dev/shm/said")
	if release(); said != "ENOSPC\nENOSPC" || u.sh("box", "cksum /root/data") != sum {
		t.Errorf("the changes gave %q, and should have failed with the file whole", said)
	}
	unchanged()
}
