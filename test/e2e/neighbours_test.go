package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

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
