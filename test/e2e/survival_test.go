package e2e

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"paddock.dev/paddock/test/harness"
)

func (u cliUser) awaitProcesses(sandbox, command string, want int) {
	u.Helper()
	harness.Eventually(u, func() error {
		if got := u.kubectl("exec", sandbox, "--", "sh", "-c", fmt.Sprintf("pgrep -fxc %q || true", command)); got != fmt.Sprint(want) {
			return fmt.Errorf("want %d of %q, got %s", want, command, got)
		}
		return nil
	})
}

func TestCtrlCEndsAllOfACommand(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.sh("box", "setsid sleep 1000 >/dev/null 2>&1 &")
	for _, terminal := range []string{"--tty=false", "--tty=true"} {
		cmd := u.command("exec", terminal, "box", "--", "sh", "-c", "setsid --wait sleep 2000 & timeout 900 sleep 2000; true")
		u.check(cmd.Start())
		u.awaitProcesses("box", "sleep 2000", 2)
		u.check(cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait() // It was interrupted.
		u.awaitProcesses("box", "sleep 2000", 0)
	}
	u.awaitProcesses("box", "sleep 1000", 1)
}

func TestAProbeThatTimesOutLeavesNothing(t *testing.T) {
	u := newCLIUser(t)
	u.apply(podManifest("probed", "sleep infinity", "",
		`readinessProbe: {exec: {command: [sh, -c, "[ -e /tried ] || { touch /tried; timeout 900 sleep 2000; false; }"]}, periodSeconds: 1}`))
	u.awaitCondition("pod/probed", "Ready", "True")
	u.awaitProcesses("probed", "sleep 2000", 0)
}

func TestNoCommandEndsAnIdleSandbox(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.sh("box", "mkdir /kept; echo precious >/kept/note; cp /bin/sleep /kept/server; /kept/server 1000 >/dev/null 2>&1 &")
	u.sh("box", "! pkill sleep")
	u.awaitProcesses("box", "/kept/server 1000", 1)

	for _, script := range []string{
		"kill -9 -1",
		"kill -STOP -1",
		"pkill -9 -f .",
		"pkill -u root",
		"for n in $(seq 64); do kill -$n 1; done",
		"rm -rf /dev/* /etc /home /root /tmp /.paddock",
	} {
		u.run("", "exec", "box", "--", "sh", "-c", script) // Some end themselves.
		u.equal("the note after "+script, u.sh("box", "cat /kept/note"), "precious")
	}

	// With no program left, the file can still be fetched, even after a restore.
	u.run("", "exec", "box", "--", "rm", "-rf", "/usr", "/bin", "/lib", "/lib64")
	u.must("pause", "box")
	u.must("resume", "box")
	fetched := t.TempDir() + "/note"
	u.must("cp", "box:/kept/note", fetched)
	note, err := os.ReadFile(fetched)
	u.check(err)
	u.equal("the fetched note", string(note), "precious\n")
	u.equal("StateLost", u.kubectl("get", "sandbox/box", "-o", `jsonpath={.status.conditions[?(@.type=="StateLost")].status}`), "")
}

//go:embed testdata/rendezvous.py
var rendezvous string

func TestAnOpenOfANamedPipeSeesABriefOpenOfTheOtherEnd(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	for range 2 * runtime.NumCPU() { // The race needs the host to preempt the sandbox's kernel.
		hog := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		u.check(hog.Start())
		t.Cleanup(func() { _ = hog.Wait() })
	}
	u.equal("the processes", u.must("exec", "box", "--", "python3", "-c", rendezvous), "0 hung")
}
