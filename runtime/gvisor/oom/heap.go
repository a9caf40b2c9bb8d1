package oom

import (
	"sync"
	"time"
)

// collector spends at most a fifth of the time on collecting the kernel's garbage.
type collector struct {
	mu   sync.Mutex
	next time.Time
}

func (c *collector) collect(kernel Kernel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); !began.Before(c.next) {
		kernel.CollectGarbage()
		c.next = began.Add(5 * time.Since(began))
	}
}

func (c *collector) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next = time.Time{}
}

// measure returns the charge. If that is above threshold, it first rules out that the kernel's heap has shrunk.
func (g *Guard) measure(threshold int64, c *collector) int64 {
	if usage := g.kernel.Usage(); usage.charge(g.limit) > threshold && usage.Heap > smallHeapBytes {
		c.collect(g.kernel)
	}
	return g.kernel.Usage().charge(g.limit)
}

// expectGarbage lets the next measurement collect, however recent the last collection is.
func (g *Guard) expectGarbage() {
	g.forKills.reset()
	g.forFiles.reset()
}

// setGCPercent needs g.enforcing.
func (g *Guard) setGCPercent(percent int) {
	if percent != g.gcPercent {
		g.gcPercent = percent
		g.kernel.SetGCPercent(percent)
	}
}
