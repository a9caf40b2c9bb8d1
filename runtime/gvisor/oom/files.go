package oom

import "time"

// inodeBytes is about what a file takes of the kernel's heap, wherever its contents are.
const inodeBytes = 2048

// AdmitWrite reports whether a filesystem in memory, which holds some bytes, may take more.
func (g *Guard) AdmitWrite(held, more int64) bool {
	return g == nil || g.admit(more, func() int64 { return held + more }, g.limit/16)
}

// AdmitFault is AdmitWrite for a page fault. It refuses later, since that is fatal to the process.
func (g *Guard) AdmitFault(held, more int64) bool {
	return g == nil || g.admit(more, func() int64 { return held + more }, g.limit/2)
}

// AdmitMetadata reports whether there is memory for another inode, link or attribute.
func (g *Guard) AdmitMetadata() bool {
	return g == nil || g.admit(inodeBytes, func() int64 { return g.kernel.Usage().Heap }, g.limit/2)
}

func (g *Guard) admit(more int64, held func() int64, share int64) bool {
	if g.nodeIsShort() && held() > share {
		return false
	}
	if g.estimate.Add(more) <= g.limit-reserveBytes {
		return true
	}
	if g.tolerated.Load() > 0 { // No kill is going to make room.
		share = min(share, smallHeapBytes)
	}
	charge := g.kernel.Usage().charge(g.limit) + more
	if !hasRoom(charge, g.limit, held(), share) {
		g.awaitRelease()
		charge = g.measure(g.limit-reserveBytes-more, &g.forFiles) + more
	}
	g.estimate.Store(charge)
	return hasRoom(charge, g.limit, held(), share)
}

// awaitRelease lets a write have the room that removing a file has just made.
func (g *Guard) awaitRelease() {
	for began := time.Now(); g.kernel.Releasing() && time.Since(began) < runTimeout; {
		time.Sleep(time.Millisecond)
	}
}
