package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/node/runtime/gvisor"
)

// traces are patterns for all that the host has of a Pod.
func traces(pod string) []string {
	return []string{
		"/sys/fs/cgroup/paddock/" + pod, "/sys/fs/cgroup/*/paddock/" + pod, "/run/paddock/" + pod,
		nodePath("*", pod), nodePath("*", "*", pod),
	}
}

// kill ends the last-started process of a Pod whose name begins so.
func (u tenant) kill(pod, name string) {
	u.Helper()
	victim := 0
	for _, dir := range u.glob("/proc/[0-9]*") {
		cgroups, _ := os.ReadFile(dir + "/cgroup") // A process that has gone meanwhile has neither.
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		if pid, _ := strconv.Atoi(filepath.Base(dir)); strings.Contains(string(cgroups), pod) && strings.HasPrefix(string(cmdline), name) {
			victim = max(victim, pid)
		}
	}
	if victim == 0 {
		u.Fatalf("Pod %s has no process %s", pod, name)
	}
	u.check(unix.Kill(victim, unix.SIGKILL))
}

func TestAKilledSandboxSaysSoAndStartsAgain(t *testing.T) {
	for _, process := range []string{"runsc-sandbox", "runsc-gofer"} {
		t.Run(process, func(t *testing.T) {
			u := newTenant(t)
			u.must("create", "box")
			u.sh("box", "touch /old")
			pod := u.field("pod/box", ".metadata.uid")
			u.kill(pod, process)
			u.awaitCondition("box", "StateLost", "True")
			u.awaitCondition("box", "Ready", "True")
			u.sh("box", "test ! -e /old")
			u.must("rm", "box")
			u.awaitEmpty(traces(pod)...)
		})
	}
}

// cutPower loses every write that has not been synced, and then every process, mount, namespace,
// cgroup and firewall rule of this Paddock.
func (u tenant) cutPower() {
	u.Helper()
	const shutdown, withoutFlushing = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	pods := u.glob(nodePath("pods", "*"))
	disk, err := os.Open(mountPoint())
	u.check(err)
	u.check(unix.IoctlSetPointerInt(int(disk.Fd()), shutdown, withoutFlushing))
	u.check(disk.Close())
	paddock.Kill()
	for _, pod := range pods {
		u.check(gvisor.Remove(filepath.Base(pod), u.TempDir()))
	}
	u.check(unix.Unmount(mountPoint(), unix.MNT_DETACH)) // With all that is mounted beneath it.
	u.check(shell(`nft flush ruleset; for link in $(ip -o link show type veth | cut -d' ' -f2); do ip link delete "${link%@*}" || true; done`))

	// Another mount namespace may keep the dead filesystem attached to the old file.
	u.check(shell(`cp --sparse=always "$1" "$1.new"; mv "$1.new" "$1"`, diskImage()))
	u.check(mountDisk())
}

func TestAPowerCut(t *testing.T) {
	u := newTenant(t)
	u.apply(fmt.Sprintf(greedy, 16<<20))
	u.must("create", "running", "--checkpoint-interval", "off")
	u.must("create", "paused")
	u.must("create", "resumed")
	u.must("create", "working", "--checkpoint-interval", "1s")
	u.awaitCondition("greedy", "Ready", "True")
	u.sh("greedy", "echo synced >/a/note; sync /a/note /a")
	unchanged := u.remember("paused")
	resumedUnchanged, workingUnchanged := u.remember("resumed"), u.remember("working")
	u.must("pause", "resumed")
	u.must("resume", "resumed")
	u.must("checkpoint", "greedy")
	u.awaitPeriodicCheckpoint("working")
	u.must("snapshot", "paused", "--name", "kept")
	pods := strings.Fields(u.field("pods", ".items[*].metadata.uid"))
	u.must("pause", "paused")

	u.cutPower()
	u.check(paddock.Start())

	u.must("resume", "paused")
	unchanged()
	u.must("create", "copy", "--from-snapshot", "kept")
	u.sh("copy", "test -s /note")
	for name, said := range map[string]string{
		"running": "lost files and processes", "greedy": "lost processes, and files went back to", "resumed": "went back to", "working": "went back to",
	} {
		u.awaitCondition(name, "StateLost", "True")
		u.awaitCondition(name, "Ready", "True")
		u.awaitOutputOfUp(name+" "+said, 1)
	}
	resumedUnchanged()
	workingUnchanged()
	if note := u.sh("greedy", "cat /a/note"); note != "synced" {
		t.Errorf("the claim holds %q", note)
	}
	if lost := u.field("sandbox/paused", `.status.conditions[?(@.type=="StateLost")].status`); lost == "True" {
		t.Error("the paused sandbox says that it lost its state")
	}

	pods = append(pods, strings.Fields(u.field("pods", ".items[*].metadata.uid"))...)
	u.must("rm", "--all")
	u.must("rm", "snapshot/kept")
	for _, pod := range pods {
		u.awaitEmpty(traces(pod)...)
	}
	u.awaitEmpty(nodePath("snapshots", "*"), nodePath("checkpoints", "*"), nodePath("images", "tmp", "*"))
	if mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(nodePath("volumes"))); err != nil || len(mounts) > 0 {
		t.Errorf("%d mounts are left (%v)", len(mounts), err)
	}
}
