// Package up tests "paddock up" and "paddock env" as their user meets them.
package up

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"paddock.dev/paddock/test/harness"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func wantRefusal(t *testing.T, result harness.Result, parts ...string) {
	t.Helper()
	if result.Code != 1 {
		t.Errorf("want exit code 1, got %v", result)
	}
	wantText(t, result.Stderr, parts...)
}

func runUp(t *testing.T, p *harness.Paddock, flags ...string) harness.Result {
	t.Helper()
	return p.Run(t, "", "paddock", append([]string{"up", "--listen", p.Listen}, flags...)...)
}

func TestNamesAllThatTheMachineLacks(t *testing.T) {
	p := harness.NewForTest(t)
	// A copy with no libexec beside it, where a user who is not root can run it.
	dir := t.TempDir()
	check(t, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)))
	alone := filepath.Join(dir, "paddock")
	check(t, os.WriteFile(alone, must(os.ReadFile(filepath.Join(p.Bin, "paddock")))(t), 0o755))

	cmd := exec.Command(alone, "up", "--data-dir", p.DataDir, "--listen", p.Listen)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, _ := cmd.CombinedOutput()
	wantRefusal(t, harness.Result{Stderr: string(output), Code: cmd.ProcessState.ExitCode()},
		"needs root", "kube-apiserver", "runtime/runsc", "make build", "install nftables")
}

func TestNamesABusyPort(t *testing.T) {
	p := harness.NewForTest(t)
	listen := netip.MustParseAddrPort(p.Listen)
	tlsListen := netip.AddrPortFrom(listen.Addr(), listen.Port()+1).String()
	defer must(net.Listen("tcp", tlsListen))(t).Close()
	wantRefusal(t, runUp(t, p), tlsListen, "in use", "--listen")
}

func TestNamesASmallDisk(t *testing.T) {
	p := harness.NewForTest(t)
	check(t, os.Mkdir(p.DataDir, 0o700))
	check(t, syscall.Mount("small", p.DataDir, "tmpfs", 0, "size=8m"))
	defer func() { check(t, syscall.Unmount(p.DataDir, 0)) }()
	wantRefusal(t, runUp(t, p), "disk space", "8 MiB free")
}

func TestRefusesBadFlagsBeforeWriting(t *testing.T) {
	p := harness.NewForTest(t)
	wantRefusal(t, runUp(t, p, "--listen", "0.0.0.0:7070"), "not a loopback address")
	wantRefusal(t, runUp(t, p, "--pod-cidr", "10.1.0.0/20", "--service-cidr", "10.1.0.0/24"), "overlaps")
	if _, err := os.Stat(p.DataDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data directory was made: %v", err)
	}
}

func TestLeavesAnotherDirectoryUntouched(t *testing.T) {
	for file, want := range map[string]string{"notes.txt": "not a Paddock data directory", "paddock-format": "newer Paddock"} {
		t.Run(file, func(t *testing.T) {
			p := harness.NewForTest(t)
			check(t, os.Mkdir(p.DataDir, 0o755))
			check(t, os.WriteFile(filepath.Join(p.DataDir, file), []byte("999\n"), 0o644))
			before := must(os.Stat(p.DataDir))(t)

			wantRefusal(t, runUp(t, p), p.DataDir, want)
			after := must(os.Stat(p.DataDir))(t)
			if after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
				t.Errorf("the directory changed, and holds %v", must(os.ReadDir(p.DataDir))(t))
			}
		})
	}
}

func TestEnvBeforeAnyStart(t *testing.T) {
	p := harness.NewForTest(t)
	result := p.Run(t, "", "paddock", "env")
	wantRefusal(t, result, p.DataDir, "paddock up")
	if result.Stdout != "" {
		t.Errorf("printed %q for a shell to run", result.Stdout)
	}
}
