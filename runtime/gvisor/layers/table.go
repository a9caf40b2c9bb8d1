package layers

import (
	"iter"
	mathbits "math/bits"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4 << 10
	// blockSize is the unit of copying and of saving. A smaller one would need too many host mappings.
	blockSize = 16 * pageSize
	// regionSize is the unit of locking.
	regionSize = 16 * blockSize
	// chunkRegions is how many regions are allocated at once.
	chunkRegions = 1024
	chunkSize    = chunkRegions * regionSize
)

// Range is a range of bytes in a backing file.
type Range struct{ Start, End uint64 }

func (r Range) length() uint64 { return r.End - r.Start }

func (r Range) intersect(o Range) Range {
	start := max(r.Start, o.Start)
	return Range{start, max(start, min(r.End, o.End))}
}

// bits is a set of the pages of a block, or of the blocks of a region.
type bits uint16

const allBits = ^bits(0)

// spanning returns the units that r overlaps. r is relative to the first, and is not empty.
func spanning(r Range, unit uint64) bits {
	return bits(1<<((r.End+unit-1)/unit) - 1<<(r.Start/unit))
}

func (b bits) has(i int) bool { return b&(1<<i) != 0 }
func (b *bits) add(i int)     { *b |= 1 << i }
func (b bits) count() int     { return mathbits.OnesCount16(uint16(b)) }

func (b bits) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint16(b); rest != 0; rest &= rest - 1 {
			if !yield(mathbits.TrailingZeros16(rest)) {
				return
			}
		}
	}
}

// runs yields the bytes of each sequence of neighbouring units.
func (b bits) runs(unit uint64) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for rest := uint32(b); rest != 0; {
			first := mathbits.TrailingZeros32(rest)
			end := first + mathbits.TrailingZeros32(^(rest >> first))
			if rest &^= 1<<end - 1; !yield(Range{uint64(first) * unit, uint64(end) * unit}) {
				return
			}
		}
	}
}

// state says where a block is. Only a private one may be written.
type state uint8

const (
	// private is in the backing file alone.
	private state = iota
	// saved is in a layer too, but is read from the backing file.
	saved
	// leaving is read from its layer, and has yet to be punched out of the backing file.
	leaving
	// shared is in its layer alone.
	shared
)

func (s state) inLayer() bool { return s >= leaving }

// block is an entry of a Table. One that is private keeps the place that it was copied from.
type block struct {
	slot uint32
	// valid has the pages that have not been freed since they were saved. The others are zeros.
	valid bits
	layer layerID
	state state
}

// region is the blocks under one lock. A capture relies on two things: nothing writes to a block that is
// protected, and all that may differ from the last adopted capture is private and in a dirty region.
type region struct {
	mu     sync.Mutex
	start  uint64
	blocks [16]block

	// dirty is false if every private block is known to be zeros.
	dirty bool
	// written is true if anything has been allowed to change since the last freeze. The region may then
	// be mapped for writing, and stays dirty when that capture is adopted.
	written bool
	// writes counts those that found a block protected since the last freeze.
	writes uint8
	// swept is true if those have made all of it writable. Its neighbours read that without the lock.
	swept atomic.Bool

	// frozenBy is a capture that has yet to save the region. Until then nothing in it may change.
	frozenBy *Capture
	// captured is where the last capture has each block. Those in pending have not changed since, and
	// are protected until they take that place.
	captured [16]block
	pending  bits

	// mappings covers every page of the region that an address space may have mapped from a layer.
	mappings []mapping
}

func (r *region) where(test func(block) bool) (found bits) {
	for i, b := range r.blocks {
		if test(b) {
			found.add(i)
		}
	}
	return found
}

// protected returns the blocks that must not be written as they are.
func (r *region) protected() bits {
	if r.frozenBy != nil {
		return allBits
	}
	return r.pending | r.where(func(b block) bool { return b.state != private })
}

// Backing is the sparse file that holds a Table's private blocks. Before it is closed, the Table must
// Forget everything, or it would go on using the descriptor. gVisor's DecommitOnDestroy sees to that.
type Backing struct {
	FD int
	// SeeksData is true if SEEK_DATA finds all of its data, also what is only in the page cache.
	SeeksData bool
	// OnDisk is true if it holds a filesystem, and false if it holds memory.
	OnDisk bool
}

// Table says where each block of a backing file is. It is safe for concurrent use.
type Table struct {
	stack   *Stack
	backing Backing
	// sharedPages counts the pages with data in shared blocks.
	sharedPages atomic.Int64

	// restored says where the blocks are in the chunks that are still nil. A restore makes none, and so
	// does not take longer for a large sandbox.
	restored []run
	growing  sync.Mutex
	chunks   atomic.Pointer[[]*chunk]
}

type chunk [chunkRegions]region

func (t *Table) region(offset uint64) *region {
	index, chunks := offset/chunkSize, *t.chunks.Load()
	if index >= uint64(len(chunks)) || chunks[index] == nil {
		chunks = t.addChunk(index)
	}
	return &chunks[index][offset%chunkSize/regionSize]
}

func (t *Table) addChunk(index uint64) []*chunk {
	t.growing.Lock()
	defer t.growing.Unlock()
	before := *t.chunks.Load()
	chunks := make([]*chunk, max(len(before), int(index)+1))
	if copy(chunks, before); chunks[index] == nil {
		chunks[index] = newChunk(index*chunkSize, t.restored)
	}
	t.chunks.Store(&chunks)
	return chunks
}

func newChunk(start uint64, restored []run) *chunk {
	c := new(chunk)
	for i := range c {
		c[i].start = start + uint64(i)*regionSize
	}
	blocks := Range{start / blockSize, (start + chunkSize) / blockSize}
	for _, r := range restored {
		part := blocks.intersect(Range{r.Block, r.Block + r.Count})
		for i := part.Start; i < part.End; i++ {
			c[(i-blocks.Start)/16].blocks[i%16] = r.block(i - r.Block)
		}
	}
	return c
}

// parts yields each region of r while it is locked, with its part of r relative to its start.
func (t *Table) parts(r Range) iter.Seq2[*region, Range] {
	return func(yield func(*region, Range) bool) {
		for at, more := r.Start, true; at < r.End && more; {
			part := t.region(at)
			end := min(r.End, part.start+regionSize)
			part.mu.Lock()
			more = yield(part, Range{at - part.start, end - part.start})
			part.mu.Unlock()
			at = end
		}
	}
}

func (t *Table) forEachRegion(f func(*region)) {
	for r := range t.parts(Range{0, t.End()}) {
		f(r)
	}
}

// dataPages returns the pages of a block that are read from its layer and are not zeros.
func (t *Table) dataPages(b block) bits {
	return b.valid & t.stack.layers[b.layer].slots[b.slot].filled
}

// set replaces a block, and keeps the count of shared pages.
func (t *Table) set(b *block, to block) {
	if b.state == shared {
		t.sharedPages.Add(-int64(t.dataPages(*b).count()))
	}
	if *b = to; to.state == shared {
		t.sharedPages.Add(int64(t.dataPages(to).count()))
	}
}

// SharedBytes is what the backing file would gain if it held everything.
func (t *Table) SharedBytes() uint64 { return uint64(t.sharedPages.Load()) * pageSize }

// MarkShared sets the byte of each page of r that counts in SharedBytes to 1, as mincore(2) would.
func (t *Table) MarkShared(r Range, pages []byte) {
	for part, within := range t.parts(r) {
		for i := range (spanning(within, blockSize) & part.where(func(b block) bool { return b.state == shared })).all() {
			for page := range t.dataPages(part.blocks[i]).all() {
				if at := part.start + uint64(i*blockSize+page*pageSize); r.Start <= at && at < r.End {
					pages[(at-r.Start)/uint64(unix.Getpagesize())] = 1
				}
			}
		}
	}
}

// PrepareWrite puts r in the backing file, where it may be written until the next freeze.
func (t *Table) PrepareWrite(r Range) error {
	for part, within := range t.parts(r) {
		t.thaw(part)
		wanted := spanning(within, blockSize)
		if err := t.makePrivate(part, wanted, t.guess(part, wanted)); err != nil {
			return err
		}
	}
	return nil
}

// makePrivate fails only if it cannot copy a wanted block. Those come first, since the others take room too.
func (t *Table) makePrivate(r *region, wanted, guessed bits) error {
	t.thaw(r)
	r.dirty, r.written = true, true
	protected := r.protected()
	if wanted&protected == 0 {
		return nil
	}
	var copied bits
	defer func() { r.unmapBlocks(copied) }()
	for _, chosen := range [...]bits{wanted, guessed &^ wanted} {
		for i := range (chosen & protected).all() {
			b := r.blocks[i]
			if b.state == shared {
				if err := t.copyIn(b, r.start+uint64(i)*blockSize); err != nil && wanted.has(i) {
					return err
				} else if err != nil {
					continue
				}
			}
			if b.state.inLayer() {
				copied.add(i)
			}
			b.state = private
			t.set(&r.blocks[i], b)
			r.pending &^= 1 << i
		}
	}
	return nil
}

func (t *Table) copyIn(b block, offset uint64) error {
	buffer := buffers.Get().(*[regionSize]byte)
	defer buffers.Put(buffer)
	if err := t.stack.layers[b.layer].read(buffer[:blockSize], b.slot); err != nil {
		return err
	}
	for run := range t.dataPages(b).runs(pageSize) {
		if err := writeAt(t.backing.FD, buffer[run.Start:run.End], offset+run.Start); err != nil {
			return err // Not wrapped, since gVisor must know it for the errno of a system call.
		}
	}
	return nil
}

// Forget is for pages that are about to be zeroed in the backing file. mapped says whether an address
// space may still have them.
func (t *Table) Forget(r Range, mapped bool) {
	for part, within := range t.parts(r) {
		t.thaw(part)
		overlapped := spanning(within, blockSize)
		if part.pending&overlapped != 0 {
			part.pending &^= overlapped
			part.written = true
		}
		var emptied bits
		for i := range overlapped.all() {
			b, start := part.blocks[i], uint64(i)*blockSize
			if b.layer == 0 {
				continue
			}
			inBlock := within.intersect(Range{start, start + blockSize})
			b.valid &^= spanning(Range{inBlock.Start - start, inBlock.End - start}, pageSize)
			if t.dataPages(b) == 0 {
				if b.valid != 0 && b.state.inLayer() { // A process may have its pages of zeros mapped from there.
					emptied.add(i)
				}
				b = block{}
			}
			t.set(&part.blocks[i], b)
		}
		for run := range emptied.runs(blockSize) {
			part.unmap(run)
		}
		if mapped {
			part.unmap(within)
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([regionSize]byte) }}

func readAt(fd int, data []byte, offset uint64) error {
	return transfer(unix.Pread, fd, data, offset)
}

func writeAt(fd int, data []byte, offset uint64) error {
	return transfer(unix.Pwrite, fd, data, offset)
}

// transfer is for a descriptor that an os.File must not own, since that would close it.
func transfer(call func(int, []byte, int64) (int, error), fd int, data []byte, offset uint64) error {
	for len(data) > 0 {
		n, err := call(fd, data, int64(offset))
		switch {
		case err == unix.EINTR:
		case err != nil:
			return err
		case n == 0:
			return errShort
		default:
			data, offset = data[n:], offset+uint64(n)
		}
	}
	return nil
}
