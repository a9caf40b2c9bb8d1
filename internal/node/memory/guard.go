// Package memory keeps a node's sandboxes, whose limits may add up to more than it has, from running
// it out of memory. The host would then kill a whole sandbox, so a single process is killed first.
package memory

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/delay"
	"paddock.dev/paddock/internal/node/gvisor"
)

const (
	// stallTime is renewed for as long as the guard is at work, so a daemon that dies leaves nothing stalled.
	stallTime   = 300 * time.Millisecond
	killTimeout = 30 * time.Second
)

// ErrShort is why no sandbox starts on a node that is out of memory.
var ErrShort = errors.New("the node is out of memory")

// Kernel is a sandbox's kernel, as *gvisor.Sandbox reaches it.
type Kernel interface {
	MemoryBytes() (int64, error)
	StallMemory(context.Context, time.Duration) error
	KillLargest(context.Context, gvisor.Candidates) error
}

// Sandbox is one whose processes are running, and can be killed singly.
type Sandbox struct {
	Kernel
	UID          types.UID
	RequestBytes int64
	// Killed is called when it has lost a process to the node.
	Killed func()
}

// Guard watches a node's memory. Its zero value is ready to Run.
type Guard struct {
	short atomic.Bool
	// before has each sandbox's size at the last measurement, while the node is short.
	before map[types.UID]int64
}

// Check returns ErrShort while the guard has found no way to make room.
func (g *Guard) Check() error {
	if g.short.Load() {
		return ErrShort
	}
	return nil
}

// Run guards until ctx ends. Pools is gvisor.Pools.
func (g *Guard) Run(ctx context.Context, pools func() ([]gvisor.Pool, error), sandboxes func() []Sandbox) {
	measure := func() int64 {
		all, err := pools()
		if err != nil {
			log.FromContext(ctx).Error(err, "Measuring the node's memory")
		}
		return room(all)
	}
	// Once nothing could be killed, the guard waits for more to be taken before it tries again.
	for tried := int64(math.MaxInt64); ; {
		left := measure()
		if left < min(0, tried-growth) {
			left = g.makeRoom(ctx, measure, sandboxes())
			tried = left
		}
		if g.short.Store(left < 0); left >= 0 {
			tried, g.before = math.MaxInt64, nil
		}
		if !delay.Sleep(ctx, interval(left, runtime.NumCPU())) {
			return
		}
	}
}

// makeRoom kills until there is room or nothing left to kill, and returns the room.
func (g *Guard) makeRoom(ctx context.Context, measure func() int64, sandboxes []Sandbox) int64 {
	var stalls sync.WaitGroup
	defer stalls.Wait()
	stalling, stop := context.WithCancel(ctx)
	defer stop()
	for _, s := range sandboxes {
		stalls.Go(func() {
			for s.StallMemory(stalling, stallTime) == nil && delay.Sleep(stalling, stallTime/2) {
				continue
			}
		})
	}
	for {
		if left := measure(); left >= 0 || !killOne(ctx, attempts(g.measure(sandboxes))) {
			return left
		}
	}
}

func (g *Guard) measure(sandboxes []Sandbox) (holders []holder) {
	now := map[types.UID]int64{}
	for _, s := range sandboxes {
		if bytes, err := s.MemoryBytes(); err == nil { // Otherwise it is ending.
			before, known := g.before[s.UID]
			holders, now[s.UID] = append(holders, holder{s, bytes, known && bytes > before+growth/2}), bytes
		}
	}
	g.before = now
	return holders
}

func killOne(ctx context.Context, attempts []attempt) bool {
	for _, a := range attempts {
		ctx, cancel := context.WithTimeout(ctx, killTimeout)
		err := a.KillLargest(ctx, a.candidates)
		cancel()
		if err == nil {
			a.Killed()
			return true
		}
	}
	return false
}
