package gvisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/cgroups"
)

func TestVacateEmptiesAContainersRootCgroup(t *testing.T) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	if len(mounts) == 0 {
		t.Fatalf("version 2 of cgroups is not mounted, even beside version 1: %v", err)
	}
	root, err := os.MkdirTemp(mounts[0].Mountpoint, "paddock-test-") //nolint:usetesting // It has to be a cgroup.
	if err != nil {
		t.Fatal(err)
	}
	defer cgroups.RemovePath(root) //nolint:errcheck // It is empty by then.
	sleeper := exec.Command("sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	if err := cgroups.WriteCgroupProc(root, sleeper.Process.Pid); err != nil {
		t.Fatal(err)
	}

	for range 2 {
		err := vacate(root)
		left, _ := cgroups.GetPids(root)
		moved, _ := cgroups.GetPids(filepath.Join(root, "init"))
		if err != nil || len(left) > 0 || !slices.Equal(moved, []int{sleeper.Process.Pid}) {
			t.Errorf("got %v, with %v left and %v moved", err, left, moved)
		}
	}
}
