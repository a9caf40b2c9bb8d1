package gvisor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/node/runtime"
)

const (
	// MaxProcesses is how many processes and threads one user may have in a sandbox.
	MaxProcesses = 1024

	// agentThreads is what the agent may have beyond MaxProcesses, so a fork bomb cannot starve it.
	agentThreads = 128

	// hostTasks backs the limit inside the sandbox, which each user there has anew. gVisor takes
	// about three host tasks for each process, and dies if it is refused one.
	hostTasks = 8 * MaxProcesses

	// ociVersion is not the library's, since runsc compares it: an upgrade would strand every snapshot.
	ociVersion = "1.3.0"

	maxOpenFiles = 1 << 16

	// These annotations are read by Paddock's changes to gVisor, and may differ at a restore.
	memoryLimitAnnotation = "dev.paddock.memory-limit"
	nameFileAnnotation    = "dev.paddock.etc/"
)

// sandboxSpec translates a Spec for runsc.
type sandboxSpec struct{ *runtime.Spec }

// containerID has one length for all but the first, since runsc reads an id as a prefix.
func (s sandboxSpec) containerID(i int) string {
	if i == 0 {
		return s.ID
	}
	return "c" + strconv.FormatInt(int64(i), runtime.MaxContainers) + "." + s.ID
}

// oci translates one container. runsc refuses a restore whose spec differs from the snapshot's in
// anything but paths on the host, the hostname and the limits.
func (s sandboxSpec) oci(i int, rootfs, buildDir string, format Format) *specs.Spec {
	c := &s.Containers[i]
	spec := &specs.Spec{
		Version:  ociVersion,
		Hostname: s.Hostname,
		Root:     &specs.Root{Path: rootfs, Readonly: c.ReadOnlyRoot},
		Process:  ociProcess(c, i),
		Mounts:   s.mounts(c, buildDir),
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.PIDNamespace},
			{Type: specs.MountNamespace},
			{Type: specs.IPCNamespace},
			{Type: specs.UTSNamespace},
			{Type: specs.NetworkNamespace, Path: s.NetworkNamespace},
		}},
		Annotations: map[string]string{"io.kubernetes.cri.container-name": c.Name},
	}
	written, mounted := s.nameFilesOf(c, format)
	for _, name := range written {
		spec.Annotations[nameFileAnnotation+name] = s.NameFiles[name]
	}
	for _, name := range mounted {
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: "/etc/" + name, Source: s.nameFileSource(name), Type: "bind", Options: []string{"bind", "ro"}})
	}
	if i > 0 {
		spec.Annotations["io.kubernetes.cri.container-type"] = "container"
		spec.Annotations["io.kubernetes.cri.sandbox-id"] = s.ID
		return spec
	}
	spec.Linux.CgroupsPath = cgroupPath(s.ID)
	spec.Linux.Resources = ociResources(s.Limits)
	spec.Annotations[memoryLimitAnnotation] = strconv.FormatInt(s.Limits.MemoryBytes, 10)
	for _, scratch := range s.Scratch {
		hint := "dev.gvisor.spec.mount." + scratch.Name
		spec.Annotations[hint+".source"] = scratch.Source
		spec.Annotations[hint+".type"] = "tmpfs"
		spec.Annotations[hint+".share"] = "pod"
		spec.Annotations[hint+".options"] = fmt.Sprintf("rw,mode=%o,gid=%d,size=%d", scratch.Mode, scratch.GID, scratch.SizeBytes)
	}
	return spec
}

func ociProcess(c *runtime.Container, i int) *specs.Process {
	capabilities := &specs.LinuxCapabilities{Bounding: c.Capabilities}
	if c.User.UID == 0 {
		capabilities.Permitted, capabilities.Effective = c.Capabilities, c.Capabilities
	}
	return &specs.Process{
		Args: []string{
			agentclient.Path, "serve",
			"--port", strconv.Itoa(int(runtime.AgentPort(i))),
			"--max-processes", strconv.Itoa(MaxProcesses),
		},
		// The agent's alone. A hand-over between processors costs it more in gVisor than its own work.
		Env:             []string{"GOMAXPROCS=1"},
		Cwd:             "/",
		User:            c.User,
		Capabilities:    capabilities,
		NoNewPrivileges: c.NoNewPrivileges,
		OOMScoreAdj:     new(500), // A host that runs out of memory loses a sandbox before its control plane.
		Rlimits: []specs.POSIXRlimit{
			{Type: "RLIMIT_NOFILE", Soft: maxOpenFiles, Hard: maxOpenFiles},
			{Type: "RLIMIT_NPROC", Soft: MaxProcesses + agentThreads, Hard: MaxProcesses + agentThreads},
		},
	}
}

func (s sandboxSpec) mounts(c *runtime.Container, buildDir string) []specs.Mount {
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
		{Destination: agentclient.Path, Type: "bind", Source: filepath.Join(buildDir, agentProgram), Options: []string{"bind", "ro"}},
	}
	if !slices.ContainsFunc(c.Mounts, func(m runtime.Mount) bool { return m.Destination == "/tmp" }) {
		// runsc covers an empty /tmp with a filesystem in memory unless the spec has a mount there, and
		// skips a mount of a type that it does not know. So /tmp stays on disk, under the disk's limit.
		mounts = append(mounts, specs.Mount{Destination: "/tmp", Type: "rootfs", Source: "rootfs"})
	}
	for _, m := range c.Mounts {
		mount := specs.Mount{Destination: m.Destination, Source: m.Source, Type: "bind", Options: []string{"bind", "rw"}}
		if m.ReadOnly {
			mount.Options[1] = "ro"
		}
		// With its hint, a bind mount is kept in a file on disk and a tmpfs mount in memory.
		if scratch := s.scratchAt(m.Source); scratch != nil && scratch.InMemory {
			mount.Type, mount.Options = "tmpfs", mount.Options[1:]
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

func (s sandboxSpec) scratchAt(source string) *runtime.Scratch {
	for i := range s.Scratch {
		if s.Scratch[i].Source == source {
			return &s.Scratch[i]
		}
	}
	return nil
}
