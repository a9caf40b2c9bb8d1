package oom

import (
	"sync"
	"time"
)

// collector spends at most a fifth of the time on collecting the kernel's garbage.
type collector struct {
	mu   sync.Mutex
	next time.Time
	// expected is true if there is garbage that is worth collecting, however small the heap is.
	expected bool
}

func (c *collector) collect(kernel Kernel, heap int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); c.expected || heap > smallHeapBytes && !began.Before(c.next) {
		kernel.CollectGarbage()
		c.next, c.expected = began.Add(5*time.Since(began)), false
	}
}

func (c *collector) expect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected = true
}

// measure returns the charge. If that is above threshold, it first rules out that the kernel's heap has shrunk.
func (g *Guard) measure(threshold int64, c *collector) int64 {
	if usage := g.kernel.Usage(); usage.charge(g.limit) > threshold {
		c.collect(g.kernel, usage.Heap)
	}
	return g.kernel.Usage().charge(g.limit)
}

// expectGarbage lets the next measurement collect, however recent the last collection is.
func (g *Guard) expectGarbage() {
	g.forKills.expect()
	g.forFiles.expect()
}

// setGCPercent needs g.enforcing.
func (g *Guard) setGCPercent(percent int) {
	if percent != g.gcPercent {
		g.gcPercent = percent
		g.kernel.SetGCPercent(percent)
	}
}
