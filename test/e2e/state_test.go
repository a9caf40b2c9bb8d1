package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/test/harness"
)

func TestMemoryAndFilesSurviveRepeatedPauses(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 16)
	sum := u.sh("box", "head -c 5000000 /dev/urandom >/data; rm /etc/debian_version; sha256sum /data")
	u.sh("box", "setsid sleep 1000 >/dev/null 2>&1 &")

	for round := range 5 {
		u.sh("box", fmt.Sprintf("echo %d >>/tmp/rounds", round))
		uid := u.pod("box").UID
		u.must("pause", "box")
		u.equal("traces of a paused sandbox", strings.Join(traces(t, uid), "\n"), "")
		u.must("resume", "box")
		u.sh("box", "for signal in $(seq 64); do kill -$signal 1; done") // gVisor must keep them from the agent.
		u.counts("box", identity, round+2)
	}
	u.equal("files", u.sh("box", "sha256sum /data; test ! -e /etc/debian_version; xargs </tmp/rounds"), sum+"\n0 1 2 3 4")
	u.equal("processes that exec started", u.sh("box", "pgrep -c -f '^sleep 1000'"), "1")
	u.awaitCondition("sandbox/box", "Ready", "True")
	if lost := u.kubectl("get", "sandbox/box", "-o", `jsonpath={.status.conditions[?(@.type=="StateLost")].status}`); lost == "True" {
		t.Error("StateLost is True, and nothing was lost")
	}
}

func TestForksAreIndependentAndOutliveTheirParent(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("parent", 8)
	u.sh("parent", "echo parent >/note")
	children := strings.Fields(u.must("fork", "parent", "--count", "3", "-o", "name"))
	if len(children) != 3 {
		t.Fatalf("fork made %q", children)
	}

	seen := map[string]bool{}
	for i, child := range append(children, "parent") {
		name := filepath.Base(child)
		for count := range i + 1 {
			u.counts(name, identity, count+2)
		}
		u.equal("the note of "+name, u.sh(name, "cat /note; echo "+name+" >/note"), "parent")
		u.equal("the names of "+name, u.sh(name, "hostname; cat /etc/hostname; echo $HOSTNAME; hostname -i"),
			strings.Repeat(name+"\n", 3)+u.pod(name).Status.PodIP)
		for _, own := range []string{u.pod(name).Status.PodIP, u.sh(name, "head -c 16 /dev/urandom | base64")} {
			if seen[own] {
				t.Errorf("%s shares %s with another", name, own)
			}
			seen[own] = true
		}
	}

	u.must("rm", "parent")
	for i, child := range children {
		u.must("pause", child)
		u.must("resume", child)
		u.counts(child, identity, i+3)
		u.equal("the note of "+child, u.sh(child, "cat /note"), filepath.Base(child))
	}
}

func TestAPausedSandboxCanBeForkedAndSnapshotted(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("source", 1)
	u.must("pause", "source")
	child := u.must("fork", "source", "-o", "name")
	u.must("snapshot", "source", "--name", "kept")
	u.awaitCondition("sandbox/source", "Suspended", "True")

	u.counts(child, identity, 2)
	u.must("resume", "source")
	u.counts("source", identity, 2)
	u.must("rm", "source", child)
	for _, name := range []string{"first", "second"} {
		u.must("create", name, "--from-snapshot", "kept")
		u.counts(name, identity, 2)
	}
}

func TestASnapshotLeavesItsSourceConnected(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	session := u.command("exec", "box", "--", "sh", "-c", "touch /begun; until [ -e /go ]; do sleep 0.05; done; exit 7")
	u.check(session.Start())
	u.sh("box", "until [ -e /begun ]; do sleep 0.05; done")
	u.must("snapshot", "box")
	u.sh("box", "touch /go")
	if _ = session.Wait(); session.ProcessState.ExitCode() != 7 {
		t.Errorf("the command that was open during the snapshot: %v", session.ProcessState)
	}
}

func TestPlainSuspendDropsMemory(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1)
	u.must("pause", "box")
	u.must("resume", "box")
	u.kubectl("patch", "sandbox/box", "--type=merge", "-p", `{"spec":{"operatingMode":"Suspended"}}`)
	u.awaitCondition("sandbox/box", "Suspended", "True PodTerminated")
	u.must("resume", "box")
	if u.awaitCounter("box") == identity {
		t.Error("the sandbox came back with its old memory")
	}
}

func TestADamagedSnapshotIsNeverAColdStart(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1)
	u.must("pause", "box")
	uid, layer, _ := strings.Cut(u.kubectl("get", "sandboxsnapshots", "-o", "jsonpath={.items[0].metadata.uid} {.items[0].status.layers[0].name}"), " ")
	pages := filepath.Join(snapshotDir(uid), layer)
	whole, err := os.ReadFile(pages)
	u.check(err)

	u.check(os.WriteFile(pages, whole[:len(whole)/2], 0o600))
	u.refuses(layer, "resume", "box")

	u.check(os.WriteFile(pages, whole, 0o600))
	u.must("resume", "box")
	u.counts("box", identity, 2)
}

func TestALostSandboxSaysSo(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.kubectl("delete", "pod/box")
	u.awaitCondition("sandbox/box", "StateLost", "True")
	u.awaitCondition("sandbox/box", "Ready", "True")
}

func TestVerbsAtTheirURLs(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1)
	post := func(verb, body string) harness.Result {
		url := "/apis/agents.x-k8s.io/v1beta1/namespaces/" + u.namespace + "/sandboxes/box/" + verb
		return paddock.Run(t, body, "kubectl", "create", "--raw", url, "-f", "-")
	}
	for _, call := range []struct{ verb, body, want string }{
		{"snapshot", `{"name":"first"}`, `"kind":"SandboxSnapshotResult"`},
		{"fork", `{"count":2,"ttlSeconds":600}`, `"sandboxID"`},
		{"fork", `{"count":129}`, "128"},
		{"fork", `{"count":-1}`, "BadRequest"},
		{"pause", `{}`, "SandboxPauseOptions"},
		{"pause", `{}`, "SandboxPauseOptions"},
		{"resume", `{}`, "SandboxResumeOptions"},
		{"resume", `{}`, "SandboxResumeOptions"},
	} {
		if got := post(call.verb, call.body); !strings.Contains(got.Stdout+got.Stderr, call.want) {
			t.Errorf("%s %s: want %q in %v", call.verb, call.body, call.want, got)
		}
	}
	u.counts("box", identity, 2)
}

func TestDeletingEverythingLeavesNothing(t *testing.T) {
	u := newCLIUser(t)
	u.createCounter("parent", 1)
	u.apply(kitchenSink)
	u.awaitCondition("sandbox/sink", "Ready", "True")
	u.must("fork", "parent", "--count", "2")
	u.must("snapshot", "parent", "--name", "kept")
	var uids []string
	for _, kind := range []string{"pods", "sandboxsnapshots"} {
		uids = append(uids, strings.Fields(u.kubectl("get", kind, "-o", "jsonpath={.items[*].metadata.uid}"))...)
	}
	namespaces := networkNamespaces(t, u.pod("parent").UID, u.pod("sink").UID)
	if len(namespaces) == 0 || len(traces(t, u.pod("sink").UID)) == 0 {
		t.Fatal("a running sandbox shows no trace, so the checks below prove nothing")
	}
	u.must("pause", "parent")
	uids = append(uids, strings.Fields(u.kubectl("get", "sandboxsnapshots", "-o", "jsonpath={.items[*].metadata.uid}"))...)

	u.must("rm", "--all")
	u.must("rm", "snapshot/kept")
	harness.Eventually(t, func() error {
		left := strings.Fields(u.kubectl("get", "pods,sandboxes,sandboxsnapshots", "-o", "name"))
		for _, uid := range uids {
			left = append(left, traces(t, types.UID(uid))...)
		}
		left = append(left, holders(t, namespaces)...)
		if len(left) > 0 {
			return fmt.Errorf("left behind: %q", left)
		}
		return nil
	})
}

func TestAPauseOnAFullDiskLeavesTheSandboxRunning(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 96)
	disk := snapshotDir("")
	u.check(syscall.Mount("small", disk, "tmpfs", 0, "size=80m"))
	unmount := sync.OnceFunc(func() { u.check(syscall.Unmount(disk, syscall.MNT_DETACH)) })
	defer unmount()

	for i, verb := range []string{"pause", "snapshot", "fork"} {
		u.refuses("no space left", verb, "box")
		u.counts("box", identity, i+2)
	}
	u.equal("what the failures left", u.kubectl("get", "sandboxes", "-o", "jsonpath={.items[*].metadata.name}"), "box")
	harness.Eventually(t, func() error {
		var space syscall.Statfs_t
		if u.check(syscall.Statfs(disk, &space)); space.Bfree != space.Blocks {
			return fmt.Errorf("the failures hold %d blocks", space.Blocks-space.Bfree)
		}
		return nil
	})

	unmount()
	u.must("pause", "box")
	u.must("resume", "box")
	u.counts("box", identity, 5)
}
