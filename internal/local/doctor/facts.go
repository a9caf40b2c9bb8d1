// Package doctor says whether a host can run Paddock, and what to change.
package doctor

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
)

const cgroupRoot = "/sys/fs/cgroup"

// Facts are what can be read of a host in a moment.
type Facts struct {
	UID int
	// Capabilities has a bit for each of the first 32 that is in effect.
	Capabilities uint32
	Arch, Kernel string
	MemoryBytes  uint64

	CgroupV2, CgroupsWritable bool
	Controllers               []string
	// Limits has the values of the sysctls that this kernel has, by their dotted names.
	Limits map[string]uint64
	// OpenFiles is the hard limit.
	OpenFiles   uint64
	LoopDevices bool

	Libexec                         string
	MissingHelpers, MissingPrograms []string
	Disk                            Disk
}

// Disk is the filesystem of a data directory.
type Disk struct {
	Path string
	// Err is set if it could not be measured.
	Err error
	// Type is the magic number that statfs gives.
	Type             int64
	ReadOnly, NoExec bool
	FreeMiB, NeedMiB uint64
}

// Gather reads the facts. helpers are the files that libexec must hold. dataDir need not exist yet.
func Gather(libexec string, helpers []string, dataDir string, needMiB uint64) Facts {
	// None of these calls fails when given valid addresses.
	var (
		kernel       unix.Utsname
		system       unix.Sysinfo_t
		files        unix.Rlimit
		capabilities [2]unix.CapUserData
	)
	_, _, _ = unix.Uname(&kernel), unix.Sysinfo(&system), unix.Getrlimit(unix.RLIMIT_NOFILE, &files)
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0])
	f := Facts{
		UID: os.Geteuid(), Capabilities: capabilities[0].Effective,
		Arch: runtime.GOARCH, Kernel: unix.ByteSliceToString(kernel.Release[:]), MemoryBytes: system.Totalram * uint64(system.Unit),
		Limits: readLimits(), OpenFiles: files.Max, LoopDevices: exists("/dev/loop-control"),
		Libexec: libexec, Disk: measure(dataDir, needMiB),
	}
	f.readCgroups()
	for _, name := range helpers {
		if !exists(filepath.Join(libexec, name)) {
			f.MissingHelpers = append(f.MissingHelpers, name)
		}
	}
	for name := range packages() {
		if _, err := exec.LookPath(name); err != nil {
			f.MissingPrograms = append(f.MissingPrograms, name)
		}
	}
	return f
}

func (f *Facts) readCgroups() {
	if !exists(cgroupRoot) {
		return
	}
	if f.CgroupV2 = cgroups.IsCgroup2UnifiedMode(); f.CgroupV2 {
		f.Controllers = strings.Fields(read(filepath.Join(cgroupRoot, "cgroup.controllers")))
		f.CgroupsWritable = unix.Access(cgroupRoot, unix.W_OK) == nil
		return
	}
	mounted, _ := filepath.Glob(cgroupRoot + "/*/cgroup.procs") // It fails only on a bad pattern.
	for _, procs := range mounted {
		f.Controllers = append(f.Controllers, filepath.Base(filepath.Dir(procs)))
	}
	f.CgroupsWritable = unix.Access(filepath.Join(cgroupRoot, "memory"), unix.W_OK) == nil
}

func readLimits() map[string]uint64 {
	limits := map[string]uint64{}
	for _, limit := range append(namespaceLimits(), advisedLimits()...) {
		if value, err := strconv.ParseUint(read("/proc/sys/"+strings.ReplaceAll(limit.name, ".", "/")), 10, 64); err == nil {
			limits[limit.name] = value
		}
	}
	return limits
}

// measure takes the nearest directory that exists, since a new one will be on its filesystem.
func measure(path string, needMiB uint64) Disk {
	nearest := path
	for !exists(nearest) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
	}
	stat, err := fsutil.Statfs(nearest)
	return Disk{
		Path: path, Err: err, Type: stat.Type, ReadOnly: stat.Flags&unix.ST_RDONLY != 0, NoExec: stat.Flags&unix.ST_NOEXEC != 0,
		FreeMiB: uint64(stat.Available()) >> 20, NeedMiB: needMiB,
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// read returns "" for a file that cannot be read.
func read(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}
