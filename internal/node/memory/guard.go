// Package memory keeps a node's sandboxes, whose limits may add up to more than it has, from running
// it out of memory. The host would then kill a whole sandbox, so a single process is killed first.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	goruntime "runtime"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/runtime"
)

const (
	// stallTime is renewed for as long as the guard is at work, so a daemon that dies leaves nothing stalled.
	stallTime   = 300 * time.Millisecond
	killTimeout = 30 * time.Second
)

// Sandbox is one whose processes are running, and can be killed singly.
type Sandbox struct {
	runtime.Memory
	UID          types.UID
	RequestBytes int64
	// Killed is called when it has lost a process to the node.
	Killed func()
}

// Guard watches a node's memory.
type Guard struct {
	pools func() ([]runtime.Pool, error)
	// before has each sandbox's size at the last measurement, while the node is short.
	before map[types.UID]int64

	mu sync.Mutex
	// left is the room of all sandboxes when it was last measured, less what restores have loaded since.
	left int64
	// reserved is for the restores that are under way. released is closed and replaced when one ends.
	reserved int64
	released chan struct{}
}

// NewGuard returns a Guard of pools such as gvisor.Pools.
func NewGuard(pools func() ([]runtime.Pool, error)) *Guard {
	return &Guard{pools: pools, released: make(chan struct{})}
}

// Check fails unless there is room to start a sandbox.
func (g *Guard) Check(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fits(ctx, 0)
}

// Reserve sets memory aside for a restore, which cannot be stalled and so would get a process killed.
// The caller calls release once the pages are loaded, or will not be.
//
// The pages that a restore has loaded so far count twice, as used and as reserved. So a request that
// only reservations stand in the way of waits for them to end.
func (g *Guard) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.fits(ctx, g.reserved+bytes) != nil {
		if err := cmp.Or(ctx.Err(), g.fits(ctx, bytes)); err != nil {
			return nil, err
		}
		if released := g.released; g.reserved > 0 {
			g.mu.Unlock()
			select {
			case <-released:
			case <-ctx.Done():
			}
			g.mu.Lock()
		}
	}
	g.reserved += bytes
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.reserved, g.left = g.reserved-bytes, g.left-bytes
		close(g.released)
		g.released = make(chan struct{})
	}), nil
}

// fits measures again only if the last figure says no. It needs g.mu.
func (g *Guard) fits(ctx context.Context, bytes int64) error {
	if g.left > bytes || g.roomLocked(ctx).all > bytes {
		return nil
	}
	return fmt.Errorf("the node is out of memory: it is %d MiB short", (bytes-g.left)/mib+1)
}

func (g *Guard) room(ctx context.Context) room {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.roomLocked(ctx)
}

func (g *Guard) roomLocked(ctx context.Context) room {
	pools, err := g.pools()
	if err != nil {
		log.FromContext(ctx).Error(err, "Measuring the node's memory")
	}
	left := roomIn(pools)
	g.left = left.all
	return left
}

// Run guards until ctx ends.
func (g *Guard) Run(ctx context.Context, sandboxes func() []Sandbox) {
	// Once nothing could be killed, the guard waits for more to be taken before it tries again.
	for tried := int64(math.MaxInt64); ; {
		left := g.room(ctx).growing
		if left < min(0, tried-growth) {
			g.makeRoom(ctx, sandboxes())
			left = g.room(ctx).growing
			tried = left
		}
		if left >= 0 {
			tried, g.before = math.MaxInt64, nil
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval(left, goruntime.NumCPU())):
		}
	}
}

// makeRoom kills until there is room or nothing left to kill.
func (g *Guard) makeRoom(ctx context.Context, sandboxes []Sandbox) {
	var stalls sync.WaitGroup
	defer stalls.Wait()
	stalling, stop := context.WithCancel(ctx)
	defer stop()
	for _, s := range sandboxes {
		stalls.Go(func() {
			_ = wait.PollUntilContextCancel(stalling, stallTime/2, true, func(ctx context.Context) (bool, error) {
				return false, s.StallMemory(ctx, stallTime) // An older build cannot be stalled.
			})
		})
	}
	for killed := true; killed; {
		killed = g.killOne(ctx, attempts(g.measure(sandboxes), g.room(ctx)))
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

func (g *Guard) killOne(ctx context.Context, attempts []attempt) bool {
	for _, a := range attempts {
		if g.room(ctx).growing >= 0 { // An attempt may have failed because that sandbox was making room itself.
			break
		}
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
