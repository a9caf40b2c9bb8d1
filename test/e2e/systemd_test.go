//go:build systemd

// These tests reconfigure the host's systemd, so only "make hosts" runs them, in its virtual machine.

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// allCgroupLimits reads the limits of a sandbox's cgroup and of its parent, a line for each. A limit's
// file exists only while the cgroup above enables its controller.
func (u cliUser) allCgroupLimits(sandbox string) string {
	u.Helper()
	const parent = "/sys/fs/cgroup/paddock"
	own := filepath.Join(parent, string(u.pod(sandbox).UID))
	var limits strings.Builder
	for _, file := range []string{
		own + "/cpu.max", own + "/memory.max", own + "/memory.swap.max", own + "/pids.max", parent + "/memory.max", parent + "/pids.max",
	} {
		limit, err := os.ReadFile(file)
		u.check(err)
		if strings.HasPrefix(string(limit), "max") {
			u.Errorf("%s sets no limit", file)
		}
		limits.WriteString(filepath.Base(file) + " " + string(limit))
	}
	return limits.String()
}

// systemd owns the root cgroup, and tries to disable the controllers that none of its units needs.
func TestSystemdLeavesLimitsInForce(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1, "--cpu", "500m", "--memory", "256Mi")
	want := u.allCgroupLimits("box")

	for _, script := range []string{
		"systemctl stop user@0.service", // The only unit that needs the CPU controller.
		"systemctl daemon-reload",
		"systemctl daemon-reexec",
		"systemd-run --wait --property=CPUQuota=50% --property=IOWeight=50 --property=AllowedCPUs=0 true",
		"systemctl restart systemd-networkd systemd-udevd",
	} {
		u.onHost(script)
		u.equal("limits after "+script, u.allCgroupLimits("box"), want)
	}
	u.counts("box", identity, 2)

	u.must("pause", "box")
	u.onHost("systemctl daemon-reload")
	u.must("resume", "box")
	u.equal("limits after a resume", u.allCgroupLimits("box"), want)
	u.counts("box", identity, 3)
}
