package kernel

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/sentry/fsimpl/tmpfs"
	"gvisor.dev/gvisor/pkg/sentry/mm"

	"paddock.dev/paddock/runtime/gvisor/oom"
)

// pageTableTicks is how many ticks of the CPU clock pass between two estimates of page tables,
// each of which locks every process.
const pageTableTicks = 16

// pageTableBytes is the last estimate. A process has one kernel, whose struct can get no field.
var pageTableBytes atomic.Int64

// GuardMemory starts to enforce a memory limit, with the arguments of oom.NewGuard.
func (k *Kernel) GuardMemory(limit, workloadLimit int64) {
	tmpfs.SetAnonymous(k.shmMount)
	oom.NewGuard(guardedKernel{k}, limit, workloadLimit).Install()
}

// checkMemory is for each tick of the CPU clock.
func (k *Kernel) checkMemory(tasks []*Task) {
	if k.cpuClock.Load()/linux.ClockTick.Nanoseconds()%pageTableTicks == 0 {
		estimatePageTables(tasks)
	}
	oom.Current().Check()
}

func estimatePageTables(tasks []*Task) {
	var total int64
	seen := map[*mm.MemoryManager]bool{nil: true}
	for _, t := range tasks {
		if space := t.addressSpace(); !seen[space] {
			seen[space] = true
			total += space.PageTableBytes()
		}
	}
	pageTableBytes.Store(total)
}

func (t *Task) addressSpace() *mm.MemoryManager {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.image.MemoryManager
}

func (k *Kernel) suspendMemoryGuard() (resume func()) { return oom.Current().Suspend() }

// stalledForMemory waits out a stall, or until the task is interrupted, and reports whether it waited.
func (t *Task) stalledForMemory() bool {
	over := oom.Current().Stalled()
	if over == nil || t.tg.containerInit {
		return false
	}
	_ = t.Block(over)
	return true
}

// guardedKernel implements oom.Kernel.
type guardedKernel struct{ k *Kernel }

func (g guardedKernel) Usage() oom.Usage {
	pages, _ := g.k.mf.TotalUsage() // fstat(2) of an open memfd does not fail.
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	// Packed files count in full, since reading their directories cannot be refused.
	return oom.Usage{Pages: int64(pages), Heap: int64(heap[0].Value.Uint64()) + tmpfs.PackedHeapBytes(), PageTables: pageTableBytes.Load()}
}

func (g guardedKernel) Interrupt() {
	for _, t := range g.k.tasks.Root.Tasks() {
		if t.TaskGoroutineState() == TaskGoroutineRunningApp {
			t.p.Interrupt()
		}
	}
}

func (g guardedKernel) Paused() bool { return g.k.IsPaused() }

func (g guardedKernel) Releasing() bool { return g.k.mf.Releasing() }

func (g guardedKernel) Activity() (dying, running bool) {
	tasks := g.k.tasks.Root.Tasks()
	estimatePageTables(tasks)
	for _, t := range tasks {
		if state := t.TaskGoroutineState(); !t.tg.containerInit && t.ExitState() < TaskExitZombie {
			dying = dying || t.dying() && state != TaskGoroutineStopped
			running = running || state == TaskGoroutineRunningApp || state == TaskGoroutineRunningSys
		}
	}
	return dying, running
}

func (t *Task) dying() bool { return t.killed() || t.ExitState() != TaskExitNone }

func (g guardedKernel) WithProcesses(f func([]oom.Process)) {
	g.k.extMu.Lock()
	defer g.k.extMu.Unlock()
	f(g.k.measureProcesses())
}

func (guardedKernel) CollectGarbage() { runtime.GC() }

func (guardedKernel) SetGCPercent(percent int) { debug.SetGCPercent(percent) }
