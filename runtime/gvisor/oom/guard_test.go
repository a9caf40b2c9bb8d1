package oom

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// kernel gives a killed process's pages back a little at a time, as the real one does.
type kernel struct {
	mu            sync.Mutex
	processes     map[int64]int64
	files, waste  int64
	heap, garbage int64
	paused        bool
	reasons       []string
}

func (k *kernel) Usage() Usage {
	k.mu.Lock()
	defer k.mu.Unlock()
	usage := Usage{Pages: k.files + k.waste, Heap: k.heap + k.garbage}
	for _, bytes := range k.processes {
		usage.Pages += bytes
	}
	return usage
}

func (k *kernel) Releasing() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.waste -= min(k.waste, mib)
	return k.waste > 0
}

func (k *kernel) WithProcesses(f func([]Process)) {
	var all []Process
	for id, bytes := range k.processes {
		all = append(all, Process{Command: int(id), Usage: Usage{Pages: bytes}, Kill: func(reason string) {
			delete(k.processes, id)
			k.waste, k.reasons = k.waste+bytes, append(k.reasons, reason)
		}})
	}
	f(all)
}

func (k *kernel) CollectGarbage()               { k.garbage = 0 }
func (k *kernel) Paused() bool                  { return k.paused }
func (*kernel) Interrupt()                      {}
func (*kernel) Activity() (dying, running bool) { return false, false }
func (*kernel) SetGCPercent(int)                {}

const limit = 304 * mib

func guard(k *kernel) *Guard { return NewGuard(k, limit, 256*mib) }

func tick(g *Guard) {
	g.Check()
	if over := g.Stalled(); over != nil {
		<-over
	}
	synctest.Wait()
}

func TestTheGuardKillsNoMoreThanItMust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 0))
			k := &kernel{processes: map[int64]int64{}, waste: random.Int64N(limit), heap: 10 * mib, garbage: 40*mib + random.Int64N(limit)}
			var sizes []int64
			for id := range random.Int64N(12) {
				k.processes[id] = random.Int64N(100 * mib)
				sizes = append(sizes, k.processes[id])
			}
			slices.Sort(sizes)
			fit, total := 0, k.heap
			for ; fit < len(sizes) && total+sizes[fit] <= limit; fit++ {
				total += sizes[fit]
			}
			if tick(guard(k)); len(k.processes) != fit || k.Usage().charge(limit) > limit {
				t.Fatalf("seed %d: of %v, %d fit, and %v are left with %+v", seed, sizes, fit, k.processes, k.Usage())
			}
		}
	})
}

func TestNothingIsKilledWhileTheKernelIsSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := &kernel{processes: map[int64]int64{1: 400 * mib}}
		g := guard(k)
		resume := g.Suspend()
		if tick(g); g.KillLargest(Candidates{}) == nil || len(k.processes) != 1 {
			t.Error("a process was killed")
		}
		resume()
		if tick(g); !slices.Equal(k.reasons, []string{"it held 400 MiB, and the sandbox's memory limit is 256 MiB"}) {
			t.Errorf("afterwards: %q", k.reasons)
		}
	})
}

func TestTheGarbageOfASaveKillsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := &kernel{processes: map[int64]int64{1: limit - 10*mib}, heap: 8 * mib}
		g := guard(k)
		resume := g.Suspend()
		k.garbage = 8 * mib
		resume()
		if tick(g); len(k.reasons) > 0 {
			t.Errorf("killed: %q", k.reasons)
		}
	})
}

func TestFilesLeaveRoomForCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := &kernel{processes: map[int64]int64{1: 100 * mib}}
		g := guard(k)
		for tick(g); g.AdmitWrite(k.files, mib); {
			k.files += mib
		}
		if want := int64(limit - reserveBytes - 100*mib); k.files != want {
			t.Errorf("files took %d bytes, want %d", k.files, want)
		}
		if !g.AdmitFault(100*mib, 4096) || g.AdmitFault(k.files, 4096) {
			t.Error("want a fault refused only in a filesystem that holds half of the limit")
		}
		if !g.AdmitWrite(0, 4096) || !g.AdmitMetadata() {
			t.Error("a filesystem that holds little was refused")
		}
		k.files, k.waste = 50*mib, k.files-50*mib
		if !g.AdmitWrite(k.files, 100*mib) {
			t.Error("the room of a removed file was refused")
		}

		k.processes, k.files = map[int64]int64{1: mib}, limit+10*mib
		if tick(g); len(k.processes) != 1 || !g.AdmitMetadata() || g.AdmitFault(100*mib, 4096) {
			t.Error("in a sandbox that files have filled, want small commands to work and those files not to grow")
		}
	})
}

func TestANodeThatIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := &kernel{processes: map[int64]int64{1: 20 * mib, 2: 50 * mib}}
		g := guard(k)
		g.StallFor(time.Second)
		if g.Stalled() == nil || g.AdmitWrite(100*mib, mib) {
			t.Error("the sandbox can take more")
		}
		if g.KillLargest(Candidates{LeastBytes: 60 * mib}) == nil {
			t.Error("a process below the least was killed")
		}
		if k.paused = true; g.KillLargest(Candidates{}) == nil {
			t.Error("a process that could not exit was killed")
		}
		k.paused = false
		if err := g.KillLargest(Candidates{LeastBytes: 16 * mib}); err != nil || k.Usage().Pages != 20*mib || !strings.Contains(k.reasons[0], "the node has run out") {
			t.Errorf("got %v, %+v and %q", err, k.Usage(), k.reasons)
		}
		if time.Sleep(3 * time.Second); g.Stalled() != nil || !g.AdmitWrite(100*mib, mib) {
			t.Error("the stall has not ended by itself")
		}
	})
}
