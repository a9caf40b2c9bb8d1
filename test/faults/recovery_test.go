package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/test/harness"
)

// killKernelOf returns once the sandbox runs again, and says that it went back to a checkpoint.
func (u tenant) killKernelOf(sandbox, wantSaid string) {
	u.Helper()
	u.kill(u.field("pod/"+sandbox, ".metadata.uid"), "runsc-sandbox")
	u.awaitCondition(sandbox, "StateLost", wantSaid)
	u.awaitCondition(sandbox, "Ready", "True")
}

func (u tenant) spoil(checkpoint, file string) {
	u.Helper()
	u.check(os.Truncate(nodePath("checkpoints", checkpoint, file), 10))
}

func TestAKilledKernelGoesBackToItsCheckpoint(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	u := newTenant(t)
	u.must("create", "box")
	u.kubectl("patch", "sandbox/box", "--type=merge", "-p", `{"spec":{"podTemplate":{"spec":{"restartPolicy":"Never"}}}}`)
	u.must("restart", "box")
	unchanged := u.remember("box")
	checkpoint := u.must("checkpoint", "box")
	u.sh("box", "touch /later")

	u.killKernelOf("box", checkpoint+", with its processes")
	told := "went back to " + u.field("sandbox/box", ".status.recovery.time")
	for where, said := range u.reports(u.must("key", "create")) {
		if !strings.Contains(said, told) {
			t.Errorf("%s says %q, and not %q", where, said, told)
		}
	}
	u.awaitOutputOfUp("box "+told, 1)
	unchanged()
	u.sh("box", "test ! -e /later")
}

func TestRecoveryTriesFilesAndThenAnOlderCheckpoint(t *testing.T) {
	u := newTenant(t)
	u.must("create", "box", "--checkpoint-interval", "1h")
	unchanged := u.remember("box")
	var checkpoints []string
	for step := range 3 {
		u.sh("box", fmt.Sprint("echo ", step, " >/step"))
		checkpoints = append(checkpoints, u.must("checkpoint", "box"))
	}
	isAt := func(step string) {
		t.Helper()
		if got := u.sh("box", "cat /step"); got != step {
			t.Errorf("it is at step %s, and not %s", got, step)
		}
	}
	u.spoil(checkpoints[2], "checkpoint.img")
	u.spoil(checkpoints[1], "layers.img")
	u.spoil(checkpoints[1], "files.img")

	u.killKernelOf("box", checkpoints[2]+", with its files alone")
	isAt("2")
	u.killKernelOf("box", checkpoints[0]+", with its processes") // It has died again at once.
	isAt("0")
	unchanged()
	u.killKernelOf("box", checkpoints[0]+", with its files alone")
	u.killKernelOf("box", "kernel ended")
	u.awaitOutputOfUp("box lost files and processes", 1)

	u.must("rollback", "box", "--to", checkpoints[0])
	unchanged()
}

func TestMemoryDoesNotGoBackBehindAClaim(t *testing.T) {
	u := newTenant(t)
	u.apply(fmt.Sprintf(greedy, 16<<20))
	u.awaitCondition("greedy", "Ready", "True")
	u.remember("greedy")
	u.sh("greedy", "echo old | tee /a/note /scratch/note")
	u.must("checkpoint", "greedy")
	u.sh("greedy", "echo new | tee /a/note /scratch/note")

	u.killKernelOf("greedy", "with its files alone")
	if got := u.sh("greedy", "test -s /note; cat /a/note /scratch/note; grep -ls SECRET= /proc/[0-9]*/environ || true"); got != "new\nold" {
		t.Errorf("the claim, the emptyDir and the old processes give %q", got)
	}
}

// awaitPeriodicCheckpoint returns once the sandbox's present state is durable. The second begins only after that.
func (u tenant) awaitPeriodicCheckpoint(sandbox string) {
	u.Helper()
	since := time.Now()
	harness.Eventually(u, func() error {
		u.sh(sandbox, "true")
		var history agentsv1.SandboxHistoryResult
		u.check(json.Unmarshal([]byte(u.must("history", sandbox, "-o", "json")), &history))
		if points := history.Points; len(points) < 2 || !points[len(points)-2].Time.After(since) {
			return fmt.Errorf("its history is %v", points)
		}
		return nil
	})
}
