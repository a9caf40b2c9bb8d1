package oom

import "time"

// measure returns the charge. If that is above threshold it first rules out that the kernel's heap
// has shrunk, spending at most a fifth of the time on that.
func (g *Guard) measure(threshold int64) int64 {
	usage := g.kernel.Usage()
	if usage.charge(g.limit) <= threshold || usage.Heap <= smallHeapBytes {
		return usage.charge(g.limit)
	}
	g.collecting.Lock()
	defer g.collecting.Unlock()
	if began := time.Now(); !began.Before(g.nextCollection) {
		g.kernel.CollectGarbage()
		g.nextCollection = began.Add(5 * time.Since(began))
	}
	return g.kernel.Usage().charge(g.limit)
}

// expectGarbage lets the next measurement collect, however recent the last collection is.
func (g *Guard) expectGarbage() {
	g.collecting.Lock()
	defer g.collecting.Unlock()
	g.nextCollection = time.Time{}
}

// setGCPercent needs g.enforcing.
func (g *Guard) setGCPercent(percent int) {
	if percent != g.gcPercent {
		g.gcPercent = percent
		g.kernel.SetGCPercent(percent)
	}
}
