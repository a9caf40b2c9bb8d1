package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func snapshotDir(uid string) string { return filepath.Join(paddock.DataDir, "node", "snapshots", uid) }

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, found...)
	}
	return paths
}

// processes lists the /proc directories of the living processes of a Pod.
func processes(t *testing.T, uid types.UID) []string {
	t.Helper()
	return slices.DeleteFunc(glob(t, "/proc/[0-9]*"), func(dir string) bool {
		status, _ := os.ReadFile(dir + "/status") // A process that has gone meanwhile has none of these.
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		cgroups, _ := os.ReadFile(dir + "/cgroup")
		return strings.Contains(string(status), "(zombie)") || !strings.Contains(string(cmdline)+string(cgroups), string(uid))
	})
}

// traces lists the processes, mounts, cgroups and files that the host has for a Pod or a snapshot.
func traces(t *testing.T, uid types.UID) []string {
	t.Helper()
	id := string(uid)
	found := append(processes(t, uid), glob(t,
		"/sys/fs/cgroup/paddock/"+id, "/sys/fs/cgroup/*/paddock/"+id, "/run/paddock/"+id,
		filepath.Join(paddock.DataDir, "node", "*", id))...)
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		t.Fatal(err)
	}
	for mount := range strings.Lines(string(mounts)) {
		if strings.Contains(mount, id) {
			found = append(found, mount)
		}
	}
	return found
}

// networkNamespaces returns the identities of the namespaces that the Pods' kernels are in.
func networkNamespaces(t *testing.T, uids ...types.UID) (namespaces []string) {
	t.Helper()
	for _, uid := range uids {
		pid, err := os.ReadFile("/run/paddock/" + string(uid) + "/pid")
		if err != nil {
			t.Fatal(err)
		}
		namespace, err := os.Readlink("/proc/" + string(pid) + "/ns/net")
		if err != nil {
			t.Fatal(err)
		}
		namespaces = append(namespaces, namespace)
	}
	return namespaces
}

// holders lists what of this Paddock's keeps any of the namespaces alive. The kernel reuses their
// numbers, so other programs are left out.
func holders(t *testing.T, namespaces []string) (found []string) {
	t.Helper()
	for _, dir := range glob(t, "/proc/[0-9]*") {
		if cmdline, _ := os.ReadFile(dir + "/cmdline"); !strings.Contains(string(cmdline), paddock.DataDir) {
			continue
		}
		for _, link := range glob(t, dir+"/task/*/ns/net", dir+"/fd/*") {
			if target, _ := os.Readlink(link); slices.Contains(namespaces, target) {
				found = append(found, link)
			}
		}
	}
	return found
}
