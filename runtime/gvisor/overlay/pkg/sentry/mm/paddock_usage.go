package mm

import (
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
)

// These wait for no lock, because a task that is stalled for memory may hold it.

// PageTableBytes estimates the host's page tables for this address space, at 8 bytes for each 4 KiB.
func (mm *MemoryManager) PageTableBytes() int64 { return int64(atomic.LoadUint64(&mm.curRSS) / 512) }

// PrivateBytes returns its share of the committed memory that is in no file. While the address
// space is being changed, it returns all that is mapped.
func (mm *MemoryManager) PrivateBytes(residency *pgalloc.Residency) (committed int64) {
	if !mm.activeMu.mu.TryRLock() {
		return int64(atomic.LoadUint64(&mm.curRSS))
	}
	defer mm.activeMu.mu.RUnlock()
	for pseg := mm.pmas.FirstSegment(); pseg.Ok(); pseg = pseg.NextSegment() {
		if pseg.ValuePtr().private {
			committed += residency.Share(pseg.fileRange())
		}
	}
	return committed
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
