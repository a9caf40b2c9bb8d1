package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// leastMemory is for the control plane and a few sandboxes, less what the kernel keeps of 2 GiB.
	leastMemory = 1800 << 20
	// leastOpenFiles is for the thousand Pods that a node takes.
	leastOpenFiles = 16384
)

// limit is a sysctl and the least that it should be.
type limit struct {
	name  string
	least uint64
}

// The kernel has each of these only if it has that kind of namespace.
func namespaceLimits() (limits []limit) {
	for _, kind := range []string{"ipc", "mnt", "net", "pid", "user", "uts"} {
		limits = append(limits, limit{"user.max_" + kind + "_namespaces", 4096})
	}
	return limits
}

// These are the kernel's own defaults, which some hosts lower.
func advisedLimits() []limit {
	return []limit{{"fs.inotify.max_user_instances", 128}, {"fs.inotify.max_user_watches", 8192}, {"kernel.pid_max", 32768}, {"vm.max_map_count", 65530}}
}

// packages has the programs that PATH must hold, with the packages that they come in.
func packages() map[string]string {
	return map[string]string{"nft": "nftables", "mkfs.ext4": "e2fsprogs"}
}

// Judge returns a finding for each subject of the facts.
func Judge(f Facts) []Finding {
	return []Finding{
		f.root().of("root"), f.kernel().of("kernel"), f.memory().of("memory"), f.cgroups().of("cgroups"),
		f.namespaces().of("namespaces"), f.limits().of("limits"), f.loop().of("loop devices"),
		f.programs().of("programs"), f.helpers().of("helpers"), f.Disk.room().of("disk"), f.Disk.filesystem().of("filesystem"),
	}
}

// Privileged reports whether this process may make namespaces, links and mounts.
func (f Facts) Privileged() bool {
	const needed = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN
	return f.UID == 0 && f.Capabilities&needed == needed
}

func (f Facts) root() Finding {
	switch {
	case f.UID != 0:
		return found(Failed, `"paddock up" needs root, to make namespaces, cgroups and mounts`).fix("use sudo")
	case !f.Privileged():
		return found(Failed, "root lacks CAP_SYS_ADMIN or CAP_NET_ADMIN here").fix("run on the host, or in a privileged container")
	}
	return found(OK, "running as root")
}

// An older kernel is no failure, since distributions add features to the versions that they keep.
func (f Facts) kernel() Finding {
	var major, minor int
	_, _ = fmt.Sscanf(f.Kernel, "%d.%d", &major, &minor) // One with no version counts as old.
	switch {
	case f.Arch != "amd64" && f.Arch != "arm64":
		return found(Failed, "gVisor does not run on %s", f.Arch).fix("use an x86-64 machine")
	case major < 5 || major == 5 && minor < 10:
		return found(Warning, "Linux %s may lack features of overlayfs and loop devices that volumes need", f.Kernel).fix("upgrade to 5.10 or later")
	case f.Arch != "amd64":
		return found(Warning, "Paddock is not tested on %s", f.Arch)
	}
	return found(OK, "Linux %s on %s", f.Kernel, f.Arch)
}

func (f Facts) memory() Finding {
	if f.MemoryBytes < leastMemory {
		return found(Warning, "%d MiB leaves little for sandboxes beside Kubernetes", f.MemoryBytes>>20).fix("give the machine 2 GiB or more")
	}
	return found(OK, "%d MiB", f.MemoryBytes>>20)
}

func (f Facts) cgroups() Finding {
	version, needed := "v1", []string{"cpu", "cpuacct", "devices", "memory", "pids"}
	if f.CgroupV2 {
		version, needed = "v2", []string{"cpu", "memory", "pids"}
	}
	missing := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return slices.Contains(f.Controllers, name) })
	switch {
	case len(missing) > 0:
		return found(Failed, "cgroups %s at %s lack %s", version, cgroupRoot, list(missing)).
			fix("add cgroup_enable=NAME to the kernel's command line, or delegate the controller to this container")
	case f.Privileged() && !f.CgroupsWritable:
		return found(Failed, "%s is read-only", cgroupRoot).fix("mount it writable")
	}
	return found(OK, "%s, with %s", version, list(needed))
}

func (f Facts) namespaces() Finding {
	var off []limit
	for _, l := range namespaceLimits() {
		if f.Limits[l.name] == 0 {
			off = append(off, l)
		}
	}
	if len(off) > 0 {
		return f.raise(Failed, off)
	}
	return found(OK, "ipc, mount, network, pid, user and uts")
}

func (f Facts) limits() Finding {
	low := slices.DeleteFunc(advisedLimits(), func(l limit) bool { return f.Limits[l.name] >= l.least })
	switch {
	case len(low) > 0:
		return f.raise(Warning, low)
	case f.OpenFiles < leastOpenFiles:
		return found(Warning, "%d open files are too few for a full node", f.OpenFiles).fix("raise ulimit -Hn, or systemd's LimitNOFILE, to %d or more", leastOpenFiles)
	}
	return found(OK, "inotify, processes, memory maps and open files")
}

func (f Facts) raise(status Status, low []limit) Finding {
	var have, want []string
	for _, l := range low {
		have, want = append(have, fmt.Sprintf("%s is %d", l.name, f.Limits[l.name])), append(want, fmt.Sprintf("%s=%d", l.name, l.least))
	}
	return found(status, "%s", list(have)).fix("run sysctl -w %s", strings.Join(want, " "))
}

func (f Facts) loop() Finding {
	if !f.LoopDevices {
		return found(Warning, "there is no /dev/loop-control, which persistent volumes need").fix("run modprobe loop")
	}
	return found(OK, "/dev/loop-control")
}

func (f Facts) programs() Finding {
	if len(f.MissingPrograms) == 0 {
		return found(OK, "%s", list(slices.Sorted(maps.Keys(packages()))))
	}
	var advice []string
	missing := slices.Sorted(slices.Values(f.MissingPrograms))
	for _, name := range missing {
		advice = append(advice, "install "+packages()[name])
	}
	return found(Failed, "PATH lacks %s", list(missing)).fix("%s", list(advice))
}

func (f Facts) helpers() Finding {
	if len(f.MissingHelpers) > 0 {
		return found(Failed, "%s lacks %s", f.Libexec, list(f.MissingHelpers)).fix(`run "make build"`)
	}
	return found(OK, "%s", f.Libexec)
}

const moveData = "choose another --data-dir"

func (d Disk) room() Finding {
	switch {
	case d.Err != nil:
		return found(Failed, "measuring the free space in %s: %v", d.Path, d.Err)
	case d.FreeMiB < d.NeedMiB:
		return found(Failed, "not enough disk space: %s has %d MiB free, and starting needs %d MiB", d.Path, d.FreeMiB, d.NeedMiB).fix("make room, or " + moveData)
	}
	return found(OK, "%d MiB free for %s", d.FreeMiB, d.Path)
}

func (d Disk) filesystem() Finding {
	switch {
	case d.ReadOnly:
		return found(Failed, "%s is on a read-only filesystem", d.Path).fix(moveData)
	case d.NoExec:
		return found(Failed, "%s is mounted noexec, and gVisor runs from it", d.Path).fix("mount it with exec, or " + moveData)
	}
	switch d.Type {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC:
		return found(Warning, "%s is in memory, so paused sandboxes take memory and end with the machine", d.Path).fix(moveData)
	case unix.OVERLAYFS_SUPER_MAGIC, unix.NFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC:
		return found(Warning, "%s is on an overlay, network or FUSE filesystem, where the overlays of sandboxes with volumes may not mount", d.Path).
			fix(moveData + ", on ext4, XFS or Btrfs")
	}
	return found(OK, "local, writable and executable")
}

func list(words []string) string { return strings.Join(words, ", ") }
