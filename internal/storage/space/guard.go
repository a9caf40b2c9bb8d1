package space

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// The disk is looked at more often as it fills: as if it lost this much every second.
	bytesPerSecond           = 16 << 30
	minInterval, maxInterval = 20 * time.Millisecond, time.Second

	// The ballast is given back if the disk fills all the same, as another program or one large
	// fallocate can make it, so that etcd can record the deletions that cure it.
	ballastFile  = "ballast"
	ballastBytes = Reserve / 2
)

// Guard keeps each namespace to its share of the disk. Make one with NewGuard.
type Guard struct {
	// GiveUp, unless it is nil, frees some of what a namespace can do without, and reports whether there was
	// any. It is urgent before a Pod is stalled or a reservation is refused. It must be set before Run.
	GiveUp func(namespace string, urgent bool) bool
	// CouldGiveUp, which goes with GiveUp, returns the most that that can free in all.
	CouldGiveUp func(namespace string, urgent bool) int64

	dir string

	mu       sync.Mutex
	measure  func() []Holding // nil until Run
	sums     map[string]usage
	reserved int64
	released chan struct{} // closed and replaced when a reservation ends
}

// NewGuard returns a Guard of the disk that holds dir, where it keeps a file.
func NewGuard(dir string) *Guard { return &Guard{dir: dir, released: make(chan struct{})} }

// Run watches the disk until ctx ends. After each look, it passes to stall all the Pods that must
// not run for now.
func (g *Guard) Run(ctx context.Context, measure func() []Holding, stall func(map[types.UID]bool)) {
	ballast := ballast{path: filepath.Join(g.dir, ballastFile)}
	defer ballast.drop() // The next start needs room.
	g.mu.Lock()
	g.measure = measure
	g.mu.Unlock()
	var before sizes
	for {
		began, wait := time.Now(), maxInterval
		holdings, sums := g.count()
		if free, err := Free(g.dir); err != nil {
			log.FromContext(ctx).Error(err, "Measuring the disk")
		} else {
			ballast.adjust(ctx, free)
			stalled, after := decide(free, holdings, sums, before)
			if slices.ContainsFunc(holdings, func(h Holding) bool { return stalled[h.Writer] && g.makeRoom(h.Namespace, true) }) {
				continue
			}
			stall(stalled)
			before = after
			wait = min(max(time.Duration((free-Reserve)/(bytesPerSecond/1000))*time.Millisecond, minInterval), maxInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(wait, min(4*time.Since(began), maxInterval))): // A full node must not take a core.
		}
	}
}

// count measures the holdings anew.
func (g *Guard) count() (holdings []Holding, _ map[string]usage) {
	g.mu.Lock()
	measure := g.measure
	g.mu.Unlock()
	if measure != nil {
		holdings = measure()
	}
	sums := tally(holdings)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sums = sums
	return holdings, sums
}

// MakeRoomFor calls GiveUp, unless a write of need bytes could not fit anyway. It reports whether anything was freed.
func (g *Guard) MakeRoomFor(dir, namespace string, need int64, urgent bool) bool {
	if g.GiveUp == nil {
		return false
	}
	most := g.CouldGiveUp(namespace, urgent)
	return g.Spare(dir, namespace, need-most, 1) > 0 && g.makeRoom(namespace, urgent)
}

// makeRoom calls GiveUp, and takes note of what that has freed.
func (g *Guard) makeRoom(namespace string, urgent bool) bool {
	freed := g.GiveUp != nil && g.GiveUp(namespace, urgent)
	if freed {
		g.count()
	}
	return freed
}

// Reserve sets room aside in dir for a write that cannot be stopped once it has begun, until done is
// called. It waits for others if it would fit but for them.
func (g *Guard) Reserve(ctx context.Context, dir, namespace string, need int64) (done func(), err error) {
	for {
		g.mu.Lock()
		free, err := Free(dir)
		if err == nil {
			err = g.sums[namespace].admits(free-g.reserved, need)
		}
		if err == nil {
			g.reserved += need
		}
		alone, released := g.reserved == 0, g.released
		g.mu.Unlock()
		switch {
		case err == nil:
			return func() { g.release(need) }, nil
		case alone && g.MakeRoomFor(dir, namespace, need, true):
			continue
		case alone:
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-released:
		}
	}
}

// Spare returns how much of wanted a write of need bytes may add, and still leave as much again for others.
func (g *Guard) Spare(dir, namespace string, need, wanted int64) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	free, err := Free(dir)
	for ; err == nil && wanted > 0; wanted /= 2 {
		if g.sums[namespace].admits(free-g.reserved, need+2*wanted) == nil {
			return wanted
		}
	}
	return 0
}

func (g *Guard) release(bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reserved -= bytes
	close(g.released)
	g.released = make(chan struct{})
}

type ballast struct {
	path string
	// tried stays true after a failure, since not every filesystem can allocate.
	tried bool
}

func (b *ballast) adjust(ctx context.Context, free int64) {
	switch {
	case free < Reserve/4:
		b.drop()
	case free > Reserve+2*ballastBytes && !b.tried:
		b.tried = true
		file, err := os.OpenFile(b.path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err == nil {
			err = errors.Join(unix.Fallocate(int(file.Fd()), 0, 0, ballastBytes), file.Close())
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Setting room aside for when the disk is full")
		}
	}
}

func (b *ballast) drop() {
	b.tried = false
	_ = os.Remove(b.path) // It may be gone already.
}
