package kernel

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/sentry/fsimpl/tmpfs"
	"gvisor.dev/gvisor/pkg/sentry/kernel/auth"
	"gvisor.dev/gvisor/pkg/sentry/kernel/ipc"
	"gvisor.dev/gvisor/pkg/sentry/kernel/pipe"
	"gvisor.dev/gvisor/pkg/sentry/kernel/shm"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/mm"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
	"gvisor.dev/gvisor/pkg/sentry/vfs"

	"paddock.dev/paddock/runtime/gvisor/oom"
)

// What the kernel's heap holds for a process is not recorded. These are guesses, good enough to
// tell the process that has filled it.
const (
	threadBytes     = 64 << 10
	bufferBytes     = 32 << 10 // for each end of a pipe or socket
	descriptorBytes = 1 << 10
	mappingBytes    = 256
)

// maxSyslogBytes is what the kernel's log keeps. The agent reads it at the end of each command.
const maxSyslogBytes = 16 << 10

// measurement is one pass over the processes.
type measurement struct {
	ctx       context.Context
	residency *pgalloc.Residency
	segments  map[*shm.Registry]map[int32][]ipc.ID
	// holders counts the processes that have each file or segment.
	holders map[memmap.Mappable]int64
}

// measureProcesses takes tasks that share an address space for one process, as after vfork(2).
func (k *Kernel) measureProcesses() (processes []oom.Process) {
	m := measurement{
		ctx:       auth.ContextWithCredentials(k.SupervisorContext(), auth.NewRootCredentials(k.rootUserNamespace)),
		residency: k.mf.NewResidency(),
		segments:  map[*shm.Registry]map[int32][]ipc.ID{},
		holders:   map[memmap.Mappable]int64{},
	}
	users := map[*mm.MemoryManager][]*Task{}
	for _, t := range k.tasks.Root.Tasks() {
		space := t.addressSpace()
		users[space] = append(users[space], t)
	}
	var held []map[memmap.Mappable]int64
	for space, tasks := range users {
		if space == nil || slices.ContainsFunc(tasks, func(t *Task) bool { return t.tg.containerInit }) {
			continue
		}
		t := slices.MinFunc(tasks, func(a, b *Task) int { return cmp.Compare(a.StartTime().Nanoseconds(), b.StartTime().Nanoseconds()) })
		usage, exact, shared := m.usage(t)
		usage.Heap += int64(len(tasks)) * threadBytes
		for object := range shared {
			m.holders[object]++
		}
		held, processes = append(held, shared), append(processes, oom.Process{
			Command: int(k.tasks.Root.IDOfSession(t.command().Session())), Age: k.RealtimeClock().Now().Sub(t.StartTime()),
			Essential: t.isEssential(), Usage: usage, Inexact: !exact, Adjustment: t.OOMScoreAdj(), Dying: t.dying(),
			Kill: func(reason string) {
				t.logKill(reason)
				m.removeSegments(t, shared)
				for _, user := range tasks {
					_ = user.tg.SendForcedSignal(SignalInfoPriv(linux.SIGKILL)) // It may have ended since.
				}
			},
		})
	}
	for i, shared := range held {
		for object, size := range shared {
			processes[i].Pages += size / m.holders[object]
		}
	}
	oom.BoundInexact(processes, guardedKernel{k}.Usage().Pages)
	return processes
}

// isEssential knows a container's command by the oom_score_adj that the agent gives it. Its
// descendants inherit that, but are not commands.
func (t *Task) isEssential() bool {
	return t.OOMScoreAdj() < 0 && t.command() == t.tg && t.tg.Session().leader == t.tg
}

// usage returns what is the task's process's own, and the size of each object that it may share.
func (m *measurement) usage(t *Task) (usage oom.Usage, exact bool, shared map[memmap.Mappable]int64) {
	shared = map[memmap.Mappable]int64{}
	count := func(object memmap.Mappable) {
		switch typed := object.(type) {
		case interface{ TransientBytes() int64 }:
			if _, known := shared[object]; !known {
				shared[object] = typed.TransientBytes()
			}
		case *shm.Shm:
			if _, known := shared[object]; !known {
				shared[object] = typed.CommittedBytes(m.residency)
			}
		}
	}
	if space := t.addressSpace(); space != nil {
		usage.Pages, exact = space.PrivateBytes(m.residency)
		usage.PageTables = space.PageTableBytes()
		space.ForEachMappable(func(object memmap.Mappable) {
			usage.Heap += mappingBytes
			count(object)
		})
	}
	m.forEachDescriptor(t, func(file *vfs.FileDescription) {
		usage.Heap += descriptorBytes
		if hasBuffer(file) {
			usage.Heap += bufferBytes
		}
		count(tmpfs.MappableOf(file))
	})
	m.forEachCreatedSegment(t, func(segment *shm.Shm) { count(segment) })
	return usage, exact, shared
}

func hasBuffer(file *vfs.FileDescription) bool {
	switch file.Impl().(type) {
	case *pipe.VFSPipeFD, interface{ State() uint32 }: // The package of sockets imports this one.
		return true
	}
	return false
}

func (m *measurement) forEachDescriptor(t *Task, f func(*vfs.FileDescription)) {
	t.mu.Lock()
	table := t.fdTable
	t.mu.Unlock()
	if table == nil || !table.TryIncRef() { // A task that has exited still points at its table.
		return
	}
	defer table.DecRef(m.ctx)
	for _, fd := range table.GetFDs(m.ctx) {
		if file, _ := table.Get(fd); file != nil {
			f(file)
			file.DecRef(m.ctx)
		}
	}
}

func (m *measurement) forEachCreatedSegment(t *Task, f func(*shm.Shm)) {
	namespace := t.GetIPCNamespace()
	if namespace == nil {
		return
	}
	defer namespace.DecRef(m.ctx)
	registry := namespace.ShmRegistry()
	if m.segments[registry] == nil {
		m.segments[registry] = registry.IDsByCreator()
	}
	for _, id := range m.segments[registry][int32(t.tg.ID())] {
		if segment := registry.FindByID(id); segment != nil {
			if !segment.ChangeTime().Before(t.tg.Leader().StartTime()) { // Or an earlier process had this PID.
				f(segment)
			}
			segment.DecRef(m.ctx)
		}
	}
}

// removeSegments removes the System V segments that a victim has made or alone has attached, which
// would otherwise keep the sandbox full. Whoever else has one attached keeps it.
func (m *measurement) removeSegments(t *Task, held map[memmap.Mappable]int64) {
	m.forEachCreatedSegment(t, func(segment *shm.Shm) { _ = segment.MarkDestroyed(m.ctx) })
	for object := range held {
		if segment, ok := object.(*shm.Shm); ok && m.holders[object] == 1 && segment.TryIncRef() {
			_ = segment.MarkDestroyed(m.ctx) // Root may.
			segment.DecRef(m.ctx)
		}
	}
}

func (t *Task) logKill(reason string) {
	command := t.command()
	t.k.syslog.add(t.k.MonotonicClock().Now().Nanoseconds(), fmt.Sprintf("Out of memory in session %d: Killed process %d (%q): %s",
		command.pidns.IDOfSession(command.Session()), command.pidns.IDOfThreadGroup(t.tg), t.tg.Leader().Name(), reason))
}

// command returns the task's ancestor that is a child of its container's first process.
func (t *Task) command() *ThreadGroup {
	for parent := t.Parent(); parent != nil && !parent.tg.containerInit; parent = t.Parent() {
		t = parent
	}
	return t.tg
}

func (s *syslog) add(nanoseconds int64, message string) {
	s.Log() // It writes its first lines only into an empty log.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.msg = fmt.Appendf(s.msg, "<3>[%11.6f] %s\n", time.Duration(nanoseconds).Seconds(), message)
	for len(s.msg) > maxSyslogBytes {
		_, s.msg, _ = bytes.Cut(s.msg, []byte("\n"))
	}
}
