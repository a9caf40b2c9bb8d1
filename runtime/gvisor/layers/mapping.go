package layers

import (
	"iter"
	"math"
	"slices"
	"sync"
)

const (
	// readAround is how much of a layer is checked and mapped at a fault.
	readAround = 512 << 10

	// maxPieces bounds the host mappings that layers add to a process. Each piece may split another
	// mapping in two, and many hosts allow 65,530.
	maxPieces = 16 << 10

	// maxMappings bounds what a region remembers of one address space, which does not say what it unmaps.
	maxMappings = regionSize / pageSize
)

// Piece is a range of a backing file whose bytes are all in one place.
type Piece struct {
	Range
	// FD and Offset are where the bytes are.
	FD     int
	Offset uint64
	// Writable pieces stay so until the next freeze.
	Writable bool

	layer *layer // nil in the backing file
}

// LayerData returns the bytes of a piece that is in a layer, and otherwise nil. They are good until
// the kernel is next paused, but show no later write. Reading them may raise SIGBUS.
func (p Piece) LayerData() []byte {
	if p.layer == nil {
		return nil
	}
	return p.layer.data[p.Offset:][:p.length()]
}

// extend adds next to p if it follows on.
func (p *Piece) extend(next Piece) bool {
	follows := p.End == next.Start && p.FD == next.FD && p.Offset+p.length() == next.Offset && p.Writable == next.Writable
	if follows {
		p.End = next.End
	}
	return follows
}

// pieces yields those of a part of a locked region.
func (t *Table) pieces(r *region, within Range) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		protected := r.protected()
		var current Piece
		for at := within.Start; at < within.End; {
			i := at / blockSize
			b, unit := r.blocks[i], uint64(blockSize)
			if b.state.inLayer() && b.valid != allBits {
				unit = pageSize
			}
			end := min(within.End, at-at%unit+unit)
			next := Piece{Range: Range{r.start + at, r.start + end}, FD: t.backing.FD, Offset: r.start + at, Writable: !protected.has(int(i))}
			if b.state.inLayer() && b.valid.has(int(at%blockSize/pageSize)) {
				next.layer = t.stack.layers[b.layer]
				next.FD, next.Offset = next.layer.fd, uint64(b.slot)*blockSize+at%blockSize
			}
			if at == within.Start {
				current = next
			} else if !current.extend(next) {
				if !yield(current) {
					return
				}
				current = next
			}
			at = end
		}
		yield(current)
	}
}

func (p Piece) verify() error {
	if p.layer == nil {
		return nil
	}
	return p.layer.verify(Range{p.Offset, p.Offset + p.length()})
}

// AppendPieces appends where to read r from.
func (t *Table) AppendPieces(pieces []Piece, r Range) ([]Piece, error) {
	for part, within := range t.parts(r) {
		for p := range t.pieces(part, within) {
			if err := p.verify(); err != nil {
				return nil, err
			}
			if p.Writable = false; len(pieces) == 0 || !pieces[len(pieces)-1].extend(p) {
				pieces = append(pieces, p)
			}
		}
	}
	return pieces, nil
}

// Around returns the part of r to map for a fault at offset: all of it if that is writable, and
// otherwise a single piece. To map a neighbour again would cost it its page table entries.
func (t *Table) Around(offset uint64, r Range) Range {
	whole := true
	for part, within := range t.parts(r) {
		whole = whole && part.protected()&spanning(within, blockSize) == 0
	}
	if whole {
		return r
	}
	for part, within := range t.parts(r.intersect(aligned(offset, regionSize))) {
		for p := range t.pieces(part, within) {
			switch {
			case p.End <= offset:
			case p.layer == nil:
				return p.Range
			default:
				return p.intersect(aligned(offset, readAround))
			}
		}
	}
	return r
}

// aligned returns the unit of a size that has offset in it.
func aligned(offset, size uint64) Range {
	return Range{offset - offset%size, offset - offset%size + size}
}

// Map has host map each piece of r into an address space, where r begins at addr. forWrite says
// whether host will let the process write the pieces that are Writable.
func (t *Table) Map(space *AddressSpace, addr uint64, r Range, forWrite bool, host func(Piece) error) error {
	// Pieces of the backing file need no lock to be mapped, and so can span regions.
	var backed []Piece
	for part, within := range t.parts(r) {
		if space.isCoarse(t.stack) && t.isFragmented(part) {
			if err := t.makePrivate(part, allBits, 0); err != nil {
				return err
			}
		}
		base, protected := addr-r.Start+part.start, part.protected() != 0
		if !protected {
			space.discountPieces(base, within)
		}
		for p := range t.pieces(part, within) {
			if protected {
				space.countPiece(t.stack, addr-r.Start+p.Start)
			}
			if p.layer == nil {
				if p.Writable && forWrite {
					part.dirty, part.written = true, true
				}
				if len(backed) == 0 || !backed[len(backed)-1].extend(p) {
					backed = append(backed, p)
				}
				continue
			}
			if err := p.verify(); err != nil {
				return err
			}
			part.remember(mapping{space, t.stack, base, Range{p.Start - part.start, p.End - part.start}})
			if err := host(p); err != nil {
				return err
			}
		}
	}
	for _, p := range backed {
		if err := host(p); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) isFragmented(r *region) bool {
	for p := range t.pieces(r, Range{0, regionSize}) {
		if p.length() < regionSize {
			return true
		}
	}
	return false
}

// Written yields the parts of r that may be mapped for writing, which a freeze needs unmapped.
func (t *Table) Written(r Range) iter.Seq[Range] {
	return t.regionsWhere(r, func(r *region) bool { return r.written })
}

// Leaving yields the parts of r that may be mapped from what Punch will remove.
func (t *Table) Leaving(r Range) iter.Seq[Range] {
	return t.regionsWhere(r, func(r *region) bool { return r.where(func(b block) bool { return b.state == leaving }) != 0 })
}

func (t *Table) regionsWhere(r Range, test func(*region) bool) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for part, within := range t.parts(r) {
			if test(part) && !yield(Range{part.start + within.Start, part.start + within.End}) {
				return
			}
		}
	}
}

// mapping says that an address space may have a part of a region mapped from a layer.
type mapping struct {
	space *AddressSpace
	stack *Stack
	// base is the address at which the region would begin. It may wrap around.
	base uint64
	Range
}

func (r *region) remember(m mapping) {
	r.mappings = slices.DeleteFunc(r.mappings, func(old mapping) bool { return old.space.isClosed() })
	count := 0
	for i := range r.mappings {
		old := &r.mappings[i]
		if old.space != m.space {
			continue
		}
		if count++; old.base == m.base {
			old.Range = Range{min(old.Start, m.Start), max(old.End, m.End)}
			return
		}
	}
	if count >= maxMappings {
		r.mappings = slices.DeleteFunc(r.mappings, func(old mapping) bool {
			if old.space == m.space {
				old.unmap(old.Range)
			}
			return old.space == m.space
		})
	}
	r.mappings = append(r.mappings, m)
}

// unmap removes a part of the region from each address space that may have it from a layer. If the
// address has since been given to something else, that costs no more than a fault.
func (r *region) unmap(within Range) {
	for _, m := range r.mappings {
		m.unmap(within)
	}
}

func (r *region) unmapBlocks(blocks bits) {
	for run := range blocks.runs(blockSize) {
		r.unmap(run)
	}
	if blocks != 0 && r.where(func(b block) bool { return b.state.inLayer() }) == 0 {
		r.mappings = nil
	}
}

func (m mapping) unmap(within Range) {
	if part := m.intersect(within); part.length() > 0 {
		m.space.countPiece(m.stack, m.base+part.Start)
		m.space.remove(m.base+part.Start, part.length())
	}
}

// AddressSpace is a process's host mappings. Its zero value is closed.
type AddressSpace struct {
	mu sync.Mutex
	// unmap is nil while it is closed.
	unmap func(addr, length uint64)
	// pieces has the address of each that may have split a host mapping.
	pieces map[uint64]struct{}
	// coarseUntil is the number of the capture that ends the time for which fragmented regions are
	// copied whole.
	coarseUntil uint32
}

// Open gives the address space the function that unmaps, which may be passed any range of addresses.
func (a *AddressSpace) Open(unmap func(addr, length uint64)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unmap = unmap
}

// Close returns once that function will no longer be called.
func (a *AddressSpace) Close() { a.Open(nil) }

func (a *AddressSpace) isClosed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unmap == nil
}

func (a *AddressSpace) remove(addr, length uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unmap != nil {
		a.unmap(addr, length)
	}
}

// countPiece starts afresh once there may be too many. So that the same pieces do not come back, the
// address space is then coarse until the next capture.
func (a *AddressSpace) countPiece(s *Stack, addr uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pieces) >= maxPieces && a.unmap != nil {
		a.unmap(0, math.MaxUint64)
		a.pieces, a.coarseUntil = nil, s.captures.Load()+1
	}
	if a.pieces == nil {
		a.pieces = map[uint64]struct{}{}
	}
	a.pieces[addr] = struct{}{}
}

// discountPieces is for a part of the region at base that is about to be one host mapping again.
func (a *AddressSpace) discountPieces(base uint64, within Range) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for block := range spanning(within, blockSize).all() {
		if at := uint64(block) * blockSize; at >= within.Start {
			delete(a.pieces, base+at)
		}
	}
}

func (a *AddressSpace) isCoarse(s *Stack) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return s.captures.Load() < a.coarseUntil
}
