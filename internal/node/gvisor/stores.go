package gvisor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Stores are the sparse host files that hold a sandbox's state. Most have no name, so they are
// reached through its kernel's descriptors, which stay the same for its life.
type Stores struct{ memory, disk []string }

// Stores finds the sandbox's files.
func (s *Sandbox) Stores() (*Stores, error) {
	dir := fmt.Sprintf("/proc/%d/fd", s.pid)
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		return nil, goneIfMissing(err)
	}
	stores, seen := &Stores{}, map[string]bool{}
	for _, fd := range descriptors {
		path := filepath.Join(dir, fd.Name())
		target, _ := os.Readlink(path) // One that has been closed is none of these.
		switch name := filepath.Base(target); {
		case seen[target]:
		case strings.HasPrefix(name, "memfd:runsc-memory"):
			stores.memory = append(stores.memory, path)
		case strings.HasPrefix(name, "runsc-filestore-"), strings.HasPrefix(name, ".gvisor.filestore."):
			stores.disk = append(stores.disk, path)
		}
		seen[target] = true
	}
	return stores, nil
}

// DiskBytes is what the root filesystems and emptyDirs take of the host's disk.
func (s *Stores) DiskBytes() int64 { return allocated(s.disk) }

// MemoryBytes is what the processes and the files in memory take.
func (s *Stores) MemoryBytes() int64 { return allocated(s.memory) }

// CheckpointBytes is about what a checkpoint would take: more by any pages of zeros, which it leaves out.
func (s *Stores) CheckpointBytes() int64 { return allocated(s.memory) + allocated(s.disk) }

func allocated(paths []string) (total int64) {
	for _, path := range paths {
		var file unix.Stat_t
		if unix.Stat(path, &file) == nil {
			total += file.Blocks * 512
		}
	}
	return total
}
