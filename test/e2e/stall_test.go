package e2e

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const stalled = "made no progress for 30s"

// stopKernel stops the gVisor kernel of a Pod as soon as it has one, and returns its process.
func (u cliUser) stopKernel(pod string) (pid int) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		var found corev1.Pod
		if paddock.Client.Get(u.Context(), client.ObjectKey{Namespace: u.namespace, Name: pod}, &found) != nil {
			continue
		}
		text, _ := os.ReadFile("/run/paddock/" + string(found.UID) + "/pid")
		if pid, err := strconv.Atoi(string(bytes.TrimSpace(text))); err == nil {
			u.check(syscall.Kill(pid, syscall.SIGSTOP))
			return pid
		}
	}
	u.Fatalf("Pod %s has no kernel", pod)
	return 0
}

func TestARestoreThatStallsFailsAndKeepsItsSnapshot(t *testing.T) {
	t.Parallel()
	u := newCLIUser(t)
	identity := u.createCounter("box", 256) // Enough that its restore is caught under way.
	u.must("pause", "box")

	var stderr bytes.Buffer
	resume := u.command("resume", "box")
	resume.Stderr = &stderr
	u.check(resume.Start())
	u.stopKernel("box")
	if err := resume.Wait(); err == nil || !strings.Contains(stderr.String(), stalled) {
		t.Fatalf("resume: want a failure with %q, got %v: %s", stalled, err, &stderr)
	}

	u.must("resume", "box")
	u.counts("box", identity, 2)
}

func TestACaptureThatStallsFailsAndLeavesItsSource(t *testing.T) {
	t.Parallel()
	u := newCLIUser(t)
	identity := u.createCounter("box", 1)
	kernel := u.stopKernel("box")
	u.refuses(stalled, "pause", "box")
	u.awaitCondition("pod/box", "Ready", "KernelUnresponsive")

	u.check(syscall.Kill(kernel, syscall.SIGCONT))
	u.awaitCondition("sandbox/box", "Ready", "True")
	u.counts("box", identity, 2)
	u.must("pause", "box")
	u.must("resume", "box")
	u.counts("box", identity, 3)
}
