package pgalloc

import (
	"bytes"

	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
)

// Releasing reports whether pages that nothing uses have yet to go back to the host.
func (f *MemoryFile) Releasing() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.haveWaste
}

// Residency tells which pages of a file the host has committed. It asks once for each chunk, since
// forked processes share most of their pages.
type Residency struct {
	file *MemoryFile
	// pages has a byte for each page of a chunk, as mincore(2) gives them.
	pages map[uint64][]byte
}

// NewResidency returns a Residency that is good for as long as the file's users stand still.
func (f *MemoryFile) NewResidency() *Residency {
	return &Residency{file: f, pages: map[uint64][]byte{}}
}

// Bytes returns how much of fr is committed.
func (r *Residency) Bytes(fr memmap.FileRange) (committed int64) {
	r.file.forEachChunk(fr, func(chunk *chunkInfo, part memmap.FileRange) bool {
		start := part.Start &^ chunkMask
		pages, known := r.pages[start]
		if !known {
			pages = make([]byte, chunkSize>>hostarch.PageShift)
			if r.file.mincore(chunk, memmap.FileRange{Start: start, End: start + chunkSize}, pages) != nil {
				committed += int64(part.Length())
				return true
			}
			r.pages[start] = pages
		}
		pages = pages[(part.Start-start)>>hostarch.PageShift : (part.End-start)>>hostarch.PageShift]
		committed += int64(bytes.Count(pages, []byte{1})) << hostarch.PageShift
		return true
	})
	return committed
}

// Share is Bytes, with each page divided among those that have a reference to it.
func (r *Residency) Share(fr memmap.FileRange) (share int64) {
	f := r.file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forEachChunk(fr, func(chunk *chunkInfo, part memmap.FileRange) bool {
		used := &f.unfreeSmall
		if chunk.huge {
			used = &f.unfreeHuge
		}
		used.VisitRange(part, func(segment unfreeIterator) bool {
			share += r.Bytes(segment.Range().Intersect(part)) / int64(max(segment.ValuePtr().refs, 1))
			return true
		})
		return true
	})
	return share
}
