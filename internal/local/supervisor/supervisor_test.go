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
	for streak, want := range map[int]time.Duration{
		1: 100 * time.Millisecond, 2: 200 * time.Millisecond, 5: 1600 * time.Millisecond,
		8: maxDelay, 64: maxDelay, 1 << 30: maxDelay,
	} {
		if got := delay(streak); got != want {
			t.Errorf("delay(%d) = %v, want %v", streak, got, want)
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
