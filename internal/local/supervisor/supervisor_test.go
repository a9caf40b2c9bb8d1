package supervisor

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestDelay(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct {
		streak    int
		ran, want time.Duration
	}{
		{1, 0, 100 * ms}, {2, 0, 200 * ms}, {5, 0, 1600 * ms}, {8, 0, maxDelay}, {64, 0, maxDelay}, {1 << 30, 0, maxDelay},
		{5, 600 * ms, 1000 * ms}, {1, time.Hour, 0}, {64, maxDelay, 0},
	} {
		if got := delay(tc.streak, tc.ran); got != tc.want {
			t.Errorf("delay(%d, %v) = %v, want %v", tc.streak, tc.ran, got, tc.want)
		}
	}
}

func shell(t *testing.T, script string) Spec {
	dir := t.TempDir()
	return Spec{
		Path: "/bin/sh", Args: []string{"-c", script}, Dir: dir, Log: filepath.Join(dir, "log"),
		OnExit: func(err error, _ int) { t.Errorf("unexpected exit: %v", err) },
	}
}

func readLog(t *testing.T, spec Spec) string {
	t.Helper()
	log, err := os.ReadFile(spec.Log)
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

func TestRestartsAndLogs(t *testing.T) {
	spec := shell(t, `echo "$WORD"; exit 3`)
	spec.Env = []string{"WORD=ran"}
	third := make(chan error, 1)
	spec.OnExit = func(err error, streak int) {
		if streak == 3 {
			third <- err
		}
	}
	p := Start(spec)
	err := <-third
	p.Stop()
	p.Stop()

	if err.Error() != "exit status 3" {
		t.Errorf("exit = %v, want status 3", err)
	}
	if log := readLog(t, spec); !strings.HasPrefix(log, "ran\nran\nran\n") {
		t.Errorf("log = %q, want three runs", log)
	}
}

func TestRestart(t *testing.T) {
	spec := shell(t, "echo $$ >pid; exec sleep infinity")
	fifo := filepath.Join(spec.Dir, "pid")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	started := func() string {
		pid, err := os.ReadFile(fifo)
		if err != nil {
			t.Fatal(err)
		}
		return "/proc/" + strings.TrimSpace(string(pid))
	}
	runs := func(process string) bool {
		_, err := os.Stat(process)
		return err == nil
	}
	p := Start(spec)
	first := started()
	p.Restart()
	if second := started(); runs(first) || !runs(second) {
		t.Errorf("only %s should run, and not %s", second, first)
	}
	p.Stop()
	if p.Restart(); p.stop != nil {
		t.Error("it runs again after Stop")
	}
}

func TestStop(t *testing.T) {
	for name, tc := range map[string]struct {
		onTerm  string
		grace   time.Duration
		wantLog string
	}{
		"asks first":            {onTerm: "echo bye; exit", grace: time.Minute, wantLog: "up\nbye\n"},
		"kills after the grace": {onTerm: "", grace: time.Millisecond, wantLog: "up\n"},
		"kills without a grace": {onTerm: "echo bye; exit", wantLog: "up\n"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := shell(t, "trap '"+tc.onTerm+"' TERM; echo up; : >ready; while :; do sleep 0.01; done")
			spec.Grace = tc.grace
			ready := filepath.Join(spec.Dir, "ready")
			if err := syscall.Mkfifo(ready, 0o600); err != nil {
				t.Fatal(err)
			}
			p := Start(spec)
			if _, err := os.ReadFile(ready); err != nil {
				t.Error(err)
			}
			p.Stop()
			if log := readLog(t, spec); log != tc.wantLog {
				t.Errorf("log = %q, want %q", log, tc.wantLog)
			}
		})
	}
}
