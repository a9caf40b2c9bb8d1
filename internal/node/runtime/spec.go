package runtime

import (
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"

	agentclient "paddock.dev/paddock/internal/agent/client"
)

// MaxContainers is how many containers a sandbox may have: each agent takes one of the ports
// that the network keeps for the node.
const MaxContainers = 16

// Spec describes a sandbox.
type Spec struct {
	// ID is unique on this machine.
	ID string
	// Dir is a directory on disk for this sandbox alone.
	Dir string
	// Build is the build of the runtime to run on.
	Build string

	Hostname         string
	NetworkNamespace string
	Limits           Limits
	Scratch          []Scratch
	// NameFiles has the text of hostname, hosts and resolv.conf under /etc.
	NameFiles map[string]string

	// Containers start in this order, which a restore must repeat.
	Containers []Container
}

// Limits bound a sandbox as a whole.
type Limits struct {
	MemoryBytes int64
	// MilliCPU is 0 for no limit.
	MilliCPU int64
	// CPUShares weighs the sandbox against others when CPUs are busy.
	CPUShares uint64
}

// Scratch is a filesystem that lives inside the sandbox, and so is part of its snapshots.
type Scratch struct {
	Name string
	// Source is an empty host directory, which names the filesystem in a Mount.
	Source    string
	InMemory  bool
	SizeBytes int64
	// Mode and GID are those of its root directory.
	Mode, GID uint32
}

// Container is one root filesystem and process tree in a sandbox. Its first process is the agent.
type Container struct {
	Name string
	// Rootfs is never written to.
	Rootfs       string
	ReadOnlyRoot bool
	// DiskBytes limits what the container may write to its root filesystem.
	DiskBytes int64

	User            specs.User
	Capabilities    []string
	NoNewPrivileges bool
	Mounts          []Mount

	// Log is a pipe that takes the container's output.
	Log *os.File
}

// Mount puts a host path, or the Scratch with that source, into a container.
type Mount struct {
	Source, Destination string
	ReadOnly            bool
}

// AgentPort is where the agent of the container at this index listens.
func AgentPort(container int) uint16 { return uint16(agentclient.Port + container) }

// IsAgentPort reports whether a port is one of those kept for agents.
func IsAgentPort(port uint16) bool { return AgentPort(0) <= port && port < AgentPort(MaxContainers) }
