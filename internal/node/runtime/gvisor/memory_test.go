package gvisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/cgroups"

	"paddock.dev/paddock/internal/testenv"
)

func TestAKillIsBlamedOnTheLimitThatWasReached(t *testing.T) {
	root, limit := filepath.Join(cgroupRoot, "memory"), "memory.limit_in_bytes"
	if cgroups.IsCgroup2UnifiedMode() {
		root, limit = cgroupRoot, "memory.max"
	}
	for _, tc := range []struct {
		total, own string
		want       bool
	}{{"32M", "8M", true}, {"8M", "32M", false}} {
		parent, err := os.MkdirTemp(root, "paddock-test-") //nolint:usetesting // It has to be a cgroup.
		testenv.Must(t, err)
		t.Cleanup(func() { testenv.Must(t, cgroups.RemovePath(parent)) })
		if cgroups.IsCgroup2UnifiedMode() {
			testenv.Must(t, cgroups.WriteFile(parent, "cgroup.subtree_control", "+memory"))
		}
		child := filepath.Join(parent, "sandbox")
		testenv.Must(t, os.Mkdir(child, 0o755))
		testenv.Must(t, cgroups.WriteFile(parent, limit, tc.total))
		testenv.Must(t, cgroups.WriteFile(child, limit, tc.own))
		_ = cgroups.WriteFile(child, "memory.swap.max", "0") // Each version has one of the two.
		_ = cgroups.WriteFile(child, "memory.swappiness", "0")

		err = exec.Command("sh", "-c", `echo $$ >"$0"/cgroup.procs && exec dd if=/dev/zero of=/dev/null bs=64M count=1`, child).Run()
		if got := reachedMemoryLimit(strings.TrimPrefix(child, root)); err == nil || got != tc.want {
			t.Errorf("%+v: got %t, and the process ended with %v", tc, got, err)
		}
	}
}
