package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"paddock.dev/paddock/internal/node/podlog"
	"paddock.dev/paddock/test/harness"
)

func TestAGreedySandboxHarmsNoOther(t *testing.T) {
	u := newCLIUser(t)
	identity, count := u.createCounter("bystander", 1), 1
	for _, greed := range []struct {
		name, script, want string
		flags              []string
	}{
		{"memory", `python3 -c "heap = [b'x' * 2**20 for _ in range(1000)]"`, "out of memory", []string{"--memory", "128Mi"}},
		{"disk", `head -c 64M /dev/zero >/big`, "No space left on device", []string{"--disk", "16Mi"}},
		{"processes", `python3 -c "import _thread as t, time; [t.start_new_thread(time.sleep, (99,)) for _ in range(2000)]"`, "can't start new thread", nil},
	} {
		t.Run(greed.name, func(t *testing.T) {
			u := cliUser{t, u.namespace}
			u.must(append([]string{"create", greed.name}, greed.flags...)...)
			if got := u.run("", "exec", greed.name, "--", "sh", "-c", greed.script); got.Code == 0 || !strings.Contains(got.Stderr, greed.want) {
				t.Errorf("want a failure with %q, got %v", greed.want, got)
			}
			count++
			u.counts("bystander", identity, count)
			u.must("rm", greed.name)
		})
	}
}

func TestAForkBombCanBeDeleted(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("bystander", 1)
	u.must("create", "bomb", "--", "bash", "-c", "bomb() { bomb | bomb & }; bomb; exec sleep infinity")
	uid := u.pod("bomb").UID
	harness.Eventually(t, func() error {
		if n := len(processes(t, uid)); n < 200 {
			return fmt.Errorf("the bomb has only %d processes", n)
		}
		return nil
	})
	u.counts("bystander", identity, 2)
	u.must("rm", "bomb")
	u.equal("traces of the bomb", strings.Join(traces(t, uid), "\n"), "")
}

func TestAMemoryHogIsNamedInTheStatus(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "hog", "--memory", "64Mi", "--", "python3", "-c", "import time; time.sleep(0.5); heap = [b'x' * 2**20 for _ in range(1000)]")
	u.awaitField("pod/hog", ".status.containerStatuses[0].state.terminated.reason", "OOMKilled")
	u.awaitCondition("sandbox/hog", "Ready", "out of memory")
}

func TestASandboxNearItsMemoryLimitCanBePaused(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("full", 230, "--memory", "256Mi")
	for round := range 2 {
		u.must("pause", "full")
		u.must("resume", "full")
		u.counts("full", identity, round+2)
	}
}

func TestACPULimitHolds(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "slow", "--cpu", "250m")
	uid := string(u.pod("slow").UID)
	files := glob(t, "/sys/fs/cgroup/paddock/"+uid+"/cpu.max", "/sys/fs/cgroup/cpu/paddock/"+uid+"/cpu.cfs_quota_us")
	if len(files) != 1 {
		t.Fatalf("the sandbox's CPU quota is in %q", files)
	}
	quota, err := os.ReadFile(files[0])
	u.check(err)
	u.equal("microseconds of each 100,000", strings.Fields(string(quota))[0], "25000")
}

func TestABusyAndNoisySandboxHarmsNoOther(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("bystander", 1)
	// It spins with no limit, and writes more than its log keeps.
	u.must("create", "noisy", "--", "sh", "-c", "while :; do :; done & yes $(printf %01000d 0) | head -c 32M; touch /written; wait")
	unread := u.command("exec", "noisy", "--", "yes")
	output, err := unread.StdoutPipe()
	u.check(err)
	u.check(unread.Start())
	u.awaitText(bufio.NewReader(output), "y\n")

	u.counts("bystander", identity, 2)
	u.sh("noisy", "until [ -e /written ]; do sleep 0.1; done")
	var kept int64
	u.check(filepath.Walk(filepath.Join(paddock.DataDir, "node", "pods", string(u.pod("noisy").UID)), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			kept += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	}))
	if kept < podlog.MaxFileBytes || kept > 2*podlog.MaxFileBytes+1<<20 {
		t.Errorf("of 32 MiB of output the node keeps %d bytes, want one or two full files", kept)
	}
	u.must("rm", "noisy")
	output.Close()
	if unread.Wait() == nil {
		t.Error("the command that nobody read has succeeded")
	}
	u.counts("bystander", identity, 3)
}

func TestSandboxesTogetherLeaveTheControlPlaneAReserve(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "any")
	number := func(patterns ...string) (n int64) {
		t.Helper()
		text, err := os.ReadFile(append(glob(t, patterns...), patterns[0])[0])
		u.check(err)
		_, err = fmt.Sscan(string(text), &n)
		u.check(err)
		return n
	}
	var nodes corev1.NodeList
	u.check(paddock.Client.List(t.Context(), &nodes))
	whole, offered := nodes.Items[0].Status.Capacity.Memory().Value(), nodes.Items[0].Status.Allocatable.Memory().Value()
	limit := number("/sys/fs/cgroup/paddock/memory.max", "/sys/fs/cgroup/memory/paddock/memory.limit_in_bytes")
	if limit > offered || limit < offered-1<<20 || whole-offered < min(1<<30, whole/2) {
		t.Errorf("of %d bytes the node offers %d, and sandboxes are held to %d", whole, offered, limit)
	}
	if tasks, most := number("/sys/fs/cgroup/paddock/pids.max", "/sys/fs/cgroup/pids/paddock/pids.max"), number("/proc/sys/kernel/pid_max"); tasks >= most {
		t.Errorf("sandboxes may have %d of the host's %d tasks", tasks, most)
	}
}

func TestUploadsStayInTheirSandbox(t *testing.T) {
	who := newTenant(t, "data", "{}")
	id, host, back := who.sandbox.SandboxID, t.TempDir(), t.TempDir()
	climb := strings.Repeat("/..", 20) + host
	// The sandbox has a directory of the same name as the host's, where all that gets through must land.
	who.sh(id, fmt.Sprintf("mkdir -p %[1]s /app /tree; chmod -R 777 %[1]s/..; ln -s %[1]s /app/out; ln -s %[1]s /tree/out", host))
	file := filepath.Join(t.TempDir(), "file")
	who.check(os.WriteFile(file, nil, 0o600))

	who.does(trafficCall(id, "49983", "POST /files?path=/tmp"+climb+"/e2b-dots", "x"))
	who.does(trafficCall(id, "49983", "POST /files?path=/app/out/e2b-link", "x"))
	who.must("cp", file, id+":/tmp"+climb+"/cp-dots")
	who.must("cp", file, id+":/app/out/cp-link")
	for _, name := range []string{climb[1:] + "/router-dots", "out/router-link"} {
		form := fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=\"file\"; filename=%q\r\n\r\nx\r\n--b--\r\n", name)
		who.answers(who.routed(id, "POST", "/upload", form, "Content-Type", "multipart/form-data; boundary=b"), 403, "escapes")
	}
	who.equal("what landed inside", who.sh(id, "echo $(ls "+host+")"), "cp-dots cp-link e2b-dots e2b-link")

	// The first copy brings a link to the host's directory, and the second a directory in its place.
	who.must("cp", id+":/tree", back)
	who.sh(id, "rm /tree/out; mkdir /tree/out; touch /tree/out/cp-back")
	who.run("", "cp", id+":/tree", back)
	who.equal("what landed on the host", fmt.Sprint(glob(t, host+"/*")), "[]")
}
