// Package runtime is what a node needs of a sandbox runtime. Package gvisor implements it with
// runsc, and package fake in memory, for tests.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// StallTimeout is how long a start, a restore or a save may go without progress.
const StallTimeout = 30 * time.Second

var (
	// ErrGone means that a sandbox has no process any more.
	ErrGone = errors.New("the sandbox is not running")
	// ErrStalled is the cause of a start, a restore or a save that was given up.
	ErrStalled = fmt.Errorf("the sandbox's kernel made no progress for %s", StallTimeout)
	// ErrOutOfMemory means that the host killed a sandbox, or a part of it.
	ErrOutOfMemory = errors.New("the sandbox ran out of memory")
)

// Runtime starts and removes the sandboxes of one machine. They outlive the process that calls it.
type Runtime interface {
	// CurrentBuild names the build of the runtime and the agent that new sandboxes run on.
	CurrentBuild() string
	// Has reports whether a build is on this machine. Only the build that saved a checkpoint restores it.
	Has(build string) bool

	// HasFiles reports whether any build can start from the files of the checkpoint in dir alone.
	HasFiles(dir string) bool
	// Diff compares the files of two checkpoints.
	Diff(ctx context.Context, request DiffRequest) (DiffResult, error)

	// ExpectStart is a hint that Start will soon be called.
	ExpectStart()
	// Start returns once the agent of each container is listening. Unless from is nil, the sandbox is
	// restored from it, and its pages go on loading afterwards. The caller calls Remove whatever the outcome.
	Start(ctx context.Context, spec *Spec, from *Checkpoint) (Sandbox, error)
	// Attach returns a sandbox that an earlier process started, or ErrGone.
	Attach(id, dir, build string, limits Limits) (Sandbox, error)
	// Remove kills a sandbox, and removes what Start made for it in dir and on the host. It is safe to
	// repeat, and after a Start that failed or was cut short.
	Remove(id, dir string) error
}

// Checkpoint is where a sandbox's saved state is. Its files never change once they are written. Some
// may be layers, as in package layer, and the others are the runtime's business.
type Checkpoint struct {
	Dir string
	// MergeBytes is how much a save may write, besides the Footprint, to do without earlier layers.
	MergeBytes int64
	// FilesOnly saves no memory, or starts a new kernel on the saved files. Such a start does not wait
	// for a layer to be checked, and ends if it needs a damaged part.
	FilesOnly bool
}

// Sandbox is a handle on a running sandbox. Calls of Freeze, Thaw, Save and Limit must not overlap.
type Sandbox interface {
	// Wait returns why the sandbox's kernel ended, or the error of ctx.
	Wait(ctx context.Context) error
	// AwaitRestore returns once a restored sandbox has loaded every page, or with ErrStalled.
	AwaitRestore(ctx context.Context) error
	// WhileProgressing returns a context that ends with ErrStalled once the kernel has made no
	// progress for StallTimeout. The caller calls stop when its work is over.
	WhileProgressing(ctx context.Context) (_ context.Context, stop func())

	// Freeze stops every process. Freezes are counted, and a Thaw without one crashes the sandbox.
	Freeze(ctx context.Context) error
	// Thaw undoes one Freeze.
	Thaw(ctx context.Context) error
	// Save writes a checkpoint, without syncing it. The sandbox carries on as it was, frozen or not,
	// whatever the outcome. The kernel goes on saving if ctx ends.
	Save(ctx context.Context, to Checkpoint) error
	// HasChanged reports whether anything but the agents has run since the last checkpoint that was shared.
	// It fails with errors.ErrUnsupported on a build that saves everything each time.
	HasChanged(ctx context.Context) (bool, error)
	// Share tells the sandbox that its last checkpoint is durable. The next one then holds only what has
	// changed since, and links to the same layers for the rest.
	Share(ctx context.Context, saved Checkpoint) error
	// Trim frees the sandbox's own copies of what it shares, and the layers that it can do without. It
	// gives up any that is damaged, and ends if it needs the damaged part. Share fails after it.
	Trim(ctx context.Context) error
	// LayerBytes is at most the size of the layers of its next checkpoint. It is 0 if that has none.
	LayerBytes() int64
	// Limit enforces the sandbox's limits again. A restore and a save lift them, since neither is the
	// workload's doing.
	Limit() error

	Memory
	// OutOfMemory returns an ErrOutOfMemory if the host has killed any of the sandbox's processes.
	OutOfMemory() error
	// Usage measures the sandbox, the runtime's own use included.
	Usage() (Usage, error)
	// Footprint measures the state that Save would write.
	Footprint() (Footprint, error)

	// StateDir is a directory that lasts as long as the sandbox, and needs no room on a disk.
	StateDir() string
	// Close releases the handle and leaves the sandbox running.
	Close() error
}

// Memory is how the node takes memory back from a sandbox.
type Memory interface {
	// MemoryBytes returns the sandbox's memory that the host cannot reclaim.
	MemoryBytes() (int64, error)
	// StallMemory keeps the sandbox from taking more memory for a while.
	StallMemory(context.Context, time.Duration) error
	// KillLargest kills the largest of the candidates, and returns once its memory is free. It fails if
	// there is none.
	KillLargest(context.Context, Candidates) error
}

// Candidates are the processes that may be killed.
type Candidates struct {
	LeastBytes int64
	// Essential includes the containers' own commands, whose end may be that of the sandbox.
	Essential bool
}

// Pool is memory that all of a machine's sandboxes draw on. When it is empty, the host kills one.
type Pool struct {
	Bytes, FreeBytes int64
	// Machine is true of the machine's own memory, and false of a cgroup's limit.
	Machine bool
}

// Usage is what a sandbox takes from the host.
type Usage struct {
	CPU time.Duration
	// MemoryBytes leaves out the file cache that the host can drop.
	MemoryBytes uint64
}

// Footprint is the size of a sandbox's state, but for what it has in layers alone. That is about the
// most that a save writes, besides its MergeBytes.
type Footprint struct {
	// MemoryBytes is what the processes and the files in memory take.
	MemoryBytes int64
	// DiskBytes is what the root filesystems and emptyDirs take of the host's disk.
	DiskBytes int64
	// SavedMemoryBytes is all the memory of its last checkpoint, if that has layers.
	SavedMemoryBytes int64
}
