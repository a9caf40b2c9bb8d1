package doctor

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func fit() Facts {
	f := Facts{
		Capabilities: ^uint32(0), Arch: "amd64", Kernel: "6.1.0-18-amd64", MemoryBytes: 8 << 30,
		CgroupV2: true, CgroupsWritable: true, Controllers: []string{"cpuset", "cpu", "io", "memory", "pids"},
		Limits: map[string]uint64{}, OpenFiles: 1 << 19, LoopDevices: true,
		Libexec: "/opt/libexec", Disk: Disk{Path: "/data", Type: unix.EXT4_SUPER_MAGIC, FreeMiB: 1024, NeedMiB: 1024},
	}
	for _, l := range append(namespaceLimits(), advisedLimits()...) {
		f.Limits[l.name] = l.least
	}
	return f
}

func TestJudge(t *testing.T) {
	v1 := func(controllers ...string) func(*Facts) {
		return func(f *Facts) { f.CgroupV2, f.Controllers = false, controllers }
	}
	for name, test := range map[string]struct {
		change     func(*Facts)
		want, says string
	}{
		"a fit host":              {func(*Facts) {}, "", ""},
		"cgroups v1":              {v1("cpu", "cpuacct", "devices", "memory", "pids"), "", ""},
		"Linux 5.10":              {func(f *Facts) { f.Kernel = "5.10.0" }, "", ""},
		"a user":                  {func(f *Facts) { f.UID, f.Capabilities, f.CgroupsWritable = 1000, 0, false }, "failed root", "sudo"},
		"root in a container":     {func(f *Facts) { f.Capabilities &^= 1 << unix.CAP_SYS_ADMIN }, "failed root", "privileged"},
		"Linux 5.9":               {func(f *Facts) { f.Kernel = "5.9.16" }, "warning kernel", "5.10"},
		"Linux 4.18":              {func(f *Facts) { f.Kernel = "4.18.0-553.el8_10.x86_64" }, "warning kernel", "5.10"},
		"ARM":                     {func(f *Facts) { f.Arch = "arm64" }, "warning kernel", "not tested"},
		"RISC-V":                  {func(f *Facts) { f.Arch = "riscv64" }, "failed kernel", "riscv64"},
		"little memory":           {func(f *Facts) { f.MemoryBytes = 1 << 30 }, "warning memory", "1024 MiB"},
		"v2 without memory":       {func(f *Facts) { f.Controllers = []string{"cpu", "pids"} }, "failed cgroups", "lack memory:"},
		"v1 without devices":      {v1("cpu", "cpuacct", "memory", "pids"), "failed cgroups", "lack devices:"},
		"read-only cgroups":       {func(f *Facts) { f.CgroupsWritable = false }, "failed cgroups", "read-only"},
		"no user namespaces":      {func(f *Facts) { f.Limits["user.max_user_namespaces"] = 0 }, "failed namespaces", "sysctl -w user.max_user_namespaces="},
		"few inotify instances":   {func(f *Facts) { f.Limits["fs.inotify.max_user_instances"] = 8 }, "warning limits", "max_user_instances=128"},
		"few open files":          {func(f *Facts) { f.OpenFiles = 4096 }, "warning limits", "LimitNOFILE"},
		"no loop devices":         {func(f *Facts) { f.LoopDevices = false }, "warning loop devices", "modprobe loop"},
		"no programs":             {func(f *Facts) { f.MissingPrograms = []string{"nft", "mkfs.ext4"} }, "failed programs", "install e2fsprogs, install nftables"},
		"no helpers":              {func(f *Facts) { f.MissingHelpers = []string{"etcd"} }, "failed helpers", "/opt/libexec lacks etcd"},
		"a small disk":            {func(f *Facts) { f.Disk.FreeMiB-- }, "failed disk", "1023 MiB free"},
		"a disk that is failing":  {func(f *Facts) { f.Disk.Err = unix.EIO }, "failed disk", "input/output"},
		"a read-only disk":        {func(f *Facts) { f.Disk.ReadOnly = true }, "failed filesystem", "read-only"},
		"noexec":                  {func(f *Facts) { f.Disk.NoExec = true }, "failed filesystem", "noexec"},
		"tmpfs":                   {func(f *Facts) { f.Disk.Type = unix.TMPFS_MAGIC }, "warning filesystem", "in memory"},
		"NFS, at a path with a %": {func(f *Facts) { f.Disk.Type, f.Disk.Path = unix.NFS_SUPER_MAGIC, "/%d" }, "warning filesystem", "/%d is on"},
	} {
		t.Run(name, func(t *testing.T) {
			facts := fit()
			test.change(&facts)
			findings := Judge(facts)
			var got, said string
			for _, f := range findings {
				if f.Status != OK {
					got, said = got+fmt.Sprint(f.Status, " ", f.Check), said+f.String()
				}
			}
			if got != test.want || !strings.Contains(said, test.says) {
				t.Errorf("got %q (%s), want %q with %q", got, said, test.want, test.says)
			}
			if err := Err(findings); (err != nil) != strings.HasPrefix(test.want, "failed") {
				t.Errorf("the refusal is %v", err)
			}
		})
	}
}
