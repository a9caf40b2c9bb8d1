package mm

import (
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
)

// maxLockWait covers a page fault. Nothing here waits longer for a lock, because a task that is
// stalled for memory may hold it.
const maxLockWait = 10 * time.Millisecond

// PageTableBytes estimates the host's page tables for this address space, at 8 bytes for each 4 KiB.
func (mm *MemoryManager) PageTableBytes() int64 { return int64(atomic.LoadUint64(&mm.curRSS) / 512) }

// PrivateBytes returns its share of the committed memory that is in no file. If the address space
// stays locked, it returns all that is mapped, and false.
func (mm *MemoryManager) PrivateBytes(residency *pgalloc.Residency) (committed int64, exact bool) {
	for began := time.Now(); !mm.activeMu.mu.TryRLock(); time.Sleep(maxLockWait / 10) {
		if time.Since(began) > maxLockWait {
			return int64(atomic.LoadUint64(&mm.curRSS)), false
		}
	}
	defer mm.activeMu.mu.RUnlock()
	for pseg := mm.pmas.FirstSegment(); pseg.Ok(); pseg = pseg.NextSegment() {
		if pseg.ValuePtr().private {
			committed += residency.Share(pseg.fileRange())
		}
	}
	return committed, true
}

// ForEachMappable calls f with what each mapping maps, unless the mappings are being changed.
func (mm *MemoryManager) ForEachMappable(f func(memmap.Mappable)) {
	if !mm.mappingMu.mu.TryRLock() {
		return
	}
	defer mm.mappingMu.mu.RUnlock()
	for vseg := mm.vmas.FirstSegment(); vseg.Ok(); vseg = vseg.NextSegment() {
		f(vseg.ValuePtr().mappable)
	}
}
