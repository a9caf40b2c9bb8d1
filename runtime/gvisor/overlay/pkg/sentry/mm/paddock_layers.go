package mm

import (
	"iter"
	"slices"
	"sync"

	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"

	"paddock.dev/paddock/runtime/gvisor/layers"
)

// layerSpace lets a write from anywhere take a layer's pages out of this address space, with none of
// the MemoryManager's locks.
type layerSpace struct {
	layers.AddressSpace
	open sync.Once
}

// layeredFile returns the pma's file if that has a table, and otherwise nil. Its internal mappings
// are never cached, since they change with a write.
func (pseg pmaIterator) layeredFile() *pgalloc.MemoryFile {
	if file, ok := pseg.ValuePtr().file.(*pgalloc.MemoryFile); ok && file.Table() != nil {
		return file
	}
	return nil
}

// prepareWrite lets the pma's part of ar be written through its internal mappings, which are asked for
// as if for reading. If it fails in existingPMAsLocked, the caller's slow path gets the error again.
func (pseg pmaIterator) prepareWrite(ar hostarch.AddrRange) error {
	if file := pseg.layeredFile(); file != nil {
		return file.PrepareWrite(pseg.fileRangeOf(pseg.Range().Intersect(ar)))
	}
	return nil
}

// getPreparedPMAsLocked is getPMAsInternalLocked, and then prepareWrite if at asks for it.
func (mm *MemoryManager) getPreparedPMAsLocked(ctx context.Context, vseg vmaIterator, ar hostarch.AddrRange, at hostarch.AccessType, callerIndirectCommit, forPin bool) (pmaIterator, pmaGapIterator, error) {
	pstart, pend, err := mm.getPMAsInternalLocked(ctx, vseg, ar, at, callerIndirectCommit, forPin)
	if at.Write {
		for pseg := mm.pmas.FindSegment(ar.Start); pseg.Ok() && pseg.Start() < min(ar.End, pend.Start()); pseg = pseg.NextSegment() {
			if err := pseg.prepareWrite(ar); err != nil {
				return pstart, pseg.PrevGap(), &memmap.BusError{Err: err}
			}
		}
	}
	return pstart, pend, err
}

// hostFile has an AddressSpace map a descriptor as it is. MemoryFile.DataFD would copy the pages in.
type hostFile struct {
	*pgalloc.MemoryFile
	fd int
}

func (f hostFile) DataFD(memmap.FileRange) (int, error) { return f.fd, nil }

// mapLayeredLocked is mapASLocked for one pma that has a layeredFile.
func (mm *MemoryManager) mapLayeredLocked(ctx context.Context, pseg pmaIterator, ar hostarch.AddrRange, perms hostarch.AccessType, effect memmap.MMapPlatformEffect) error {
	mm.layerSpace.open.Do(func() {
		space, all := mm.as, mm.applicationAddrRange()
		mm.layerSpace.Open(func(addr, length uint64) {
			if ar := all.Intersect(hostarch.AddrRange{Start: hostarch.Addr(addr), End: hostarch.Addr(addr + length)}); ar.Length() != 0 {
				space.Unmap(ar.Start, uint64(ar.Length()))
			}
		})
	})
	file, ar := pseg.layeredFile(), pseg.Range().Intersect(ar)
	wanted := layers.Range(pseg.fileRangeOf(ar))
	if effect == memmap.PlatformEffectDefault && ar.Length() == hostarch.Addr(hostarch.PageSize) {
		wanted = file.Table().Around(wanted.Start, layers.Range(pseg.fileRangeOf(pseg.Range().Intersect(hugepageAligned(ar)))))
	}
	err := file.Table().Map(&mm.layerSpace.AddressSpace, uint64(pseg.addrOf(wanted.Start)), wanted, perms.Write, func(piece layers.Piece) error {
		allowed := perms
		allowed.Write = perms.Write && piece.Writable
		allowed.Read = perms.Read || perms.Write
		source := memmap.FileRange{Start: piece.Offset, End: piece.Offset + piece.End - piece.Start}
		return mm.as.MapFile(pseg.addrOf(piece.Start), hostFile{file, piece.FD}, source, allowed, effect == memmap.PlatformEffectCommit)
	})
	switch {
	case pgalloc.CheckLayerError(err) != nil:
		return &memmap.BusError{Err: err}
	case ctx.Killed():
		return linuxerr.EINTR
	}
	return nil
}

func (pseg pmaIterator) addrOf(offset uint64) hostarch.Addr {
	return pseg.Start() + hostarch.Addr(offset-pseg.ValuePtr().off)
}

// unmapForCapture makes every later write fault. What is only mapped for reading stays, so the cost
// follows what has been written since the last capture.
func (mm *MemoryManager) unmapForCapture() {
	if pgalloc.Layers.Capturing() == nil {
		return
	}
	mm.unmapWhere(func(p *pma, table *layers.Table, r layers.Range) iter.Seq[layers.Range] {
		switch {
		case !p.effectivePerms.Write:
			return nil
		case table == nil:
			return slices.Values([]layers.Range{r})
		}
		return table.Written(r)
	})
}

// UnmapLeaving comes between layers.Stack.Release and Punch.
func (mm *MemoryManager) UnmapLeaving() {
	mm.unmapWhere(func(_ *pma, table *layers.Table, r layers.Range) iter.Seq[layers.Range] {
		if table == nil {
			return nil
		}
		return table.Leaving(r)
	})
}

// unmapWhere unmaps the parts that choose picks of each pma of a MemoryFile, in as few calls as it can.
func (mm *MemoryManager) unmapWhere(choose func(*pma, *layers.Table, layers.Range) iter.Seq[layers.Range]) {
	mm.activeMu.Lock()
	defer mm.activeMu.Unlock()
	var run hostarch.AddrRange
	for pseg := mm.pmas.FirstSegment(); pseg.Ok(); pseg = pseg.NextSegment() {
		file, ok := pseg.ValuePtr().file.(*pgalloc.MemoryFile)
		if !ok {
			continue
		}
		parts := choose(pseg.ValuePtr(), file.Table(), layers.Range(pseg.fileRange()))
		if parts == nil {
			continue
		}
		for part := range parts {
			start := pseg.addrOf(part.Start)
			if run.Length() == 0 || run.End < start && !mm.pmas.IsEmptyRange(hostarch.AddrRange{Start: run.End, End: start}) {
				mm.unmapASLocked(run)
				run.Start = start
			}
			run.End = pseg.addrOf(part.End)
		}
	}
	mm.unmapASLocked(run)
}
