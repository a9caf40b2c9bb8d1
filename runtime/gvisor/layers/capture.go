package layers

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Capture saves the tables of a Stack as they were at one moment, while the sandbox runs on. A region
// that is about to change is saved first, by whoever changes it. Until Stack.Adopt, nothing refers to
// the new layer, so a capture that fails or is never adopted costs the sandbox nothing.
type Capture struct {
	stack *Stack
	id    layerID
	out   writer
	// merging has the layers whose blocks are written again, so that the snapshot does without them.
	merging [256]bool
	frozen  map[string]*Table
	failure atomic.Pointer[error]

	finished bool
	name     string
}

// Options describe a capture.
type Options struct {
	// MergeBytes is how much of earlier layers it may write, besides what has changed.
	MergeBytes int64
	// FilesOnly says that only the tables that are OnDisk will be frozen.
	FilesOnly bool
}

// Begin starts a capture that writes its layer to an empty file.
func (s *Stack) Begin(layerFD int, opts Options) (*Capture, error) {
	if s.capture != nil {
		s.capture.Abort()
	}
	id, err := s.freeID()
	if err != nil {
		return nil, err
	}
	c := &Capture{stack: s, id: id, out: writer{fd: layerFD}, frozen: map[string]*Table{}}
	var sizes []layerSize
	for id, used := range s.census(opts.FilesOnly).used {
		if l := s.layers[id]; l != nil && (used > 0 || !opts.FilesOnly) {
			sizes = append(sizes, layerSize{layerID(id), len(l.slots), used})
		}
	}
	merge := chooseMerge(sizes, int(opts.MergeBytes/blockSize))
	if len(sizes)-len(merge) >= layerLimit {
		return nil, fmt.Errorf("it has %d layers, and merging them needs room: %w", len(sizes), unix.ENOSPC)
	}
	for _, id := range merge {
		c.merging[id] = true
	}
	s.capture = c
	s.captures.Add(1)
	return c, nil
}

// Freeze fixes what the capture will have of a table. The kernel must be paused, and all that
// Table.Written yields must have been unmapped.
func (c *Capture) Freeze(name string, t *Table) {
	if len(c.frozen) == 0 { // This is the first moment of the pause.
		c.stack.CloseUnused()
	}
	c.frozen[name] = t
	t.forEachRegion(func(r *region) {
		r.captured, r.written, r.writes = [16]block{}, false, 0
		r.swept.Store(false)
		if r.dirty || r.blocks != [16]block{} {
			r.frozenBy = c
		}
	})
}

// Abort ends a capture that will not be adopted. Afterwards it no longer writes to its file.
func (c *Capture) Abort() {
	c.stack.capture = nil
	for _, t := range c.frozen {
		t.forEachRegion(func(r *region) { r.frozenBy, r.pending = nil, 0 })
	}
}

// Finish writes the rest of the layer, and the index that Restore reads. It returns the name to give
// the layer, which is "" if nothing had changed, and the names of the earlier layers that the index needs.
func (c *Capture) Finish(w io.Writer) (name string, earlier []string, err error) {
	saved := index{Tables: map[string][]run{}, Layers: map[layerID]string{}}
	for _, table := range slices.Sorted(maps.Keys(c.frozen)) {
		t, runs := c.frozen[table], []run(nil)
		t.forEachRegion(func(r *region) {
			t.thaw(r)
			runs = appendRuns(runs, r)
		})
		saved.Tables[table] = runs
		for _, r := range runs {
			if r.Layer != c.id {
				saved.Layers[r.Layer] = c.stack.layers[r.Layer].name
			}
		}
	}
	if failure := c.failure.Load(); failure != nil {
		return "", nil, *failure
	}
	earlier = slices.Sorted(maps.Values(saved.Layers))
	if c.name, err = c.out.finish(); err != nil {
		return "", nil, fmt.Errorf("writing the layer: %w", err)
	}
	if c.name != "" {
		saved.Layers[c.id] = c.name
	}
	err = saved.write(w)
	c.finished = err == nil
	return c.name, earlier, err
}

// thaw saves a locked region if a capture is still waiting for it.
func (t *Table) thaw(r *region) {
	c := r.frozenBy
	if r.frozenBy = nil; c == nil || c.failure.Load() != nil {
		return
	}
	if err := c.save(t, r); err != nil {
		c.failure.CompareAndSwap(nil, &err)
	}
}

func (c *Capture) save(t *Table, r *region) error {
	var toRead, toMove bits
	for i, b := range r.blocks {
		switch {
		case b.state == private:
			if c.merging[b.layer] {
				r.blocks[i] = block{}
			}
			if r.dirty {
				toRead.add(i)
			}
		case c.merging[b.layer]:
			toMove.add(i)
		default:
			r.captured[i] = b
		}
	}
	if toRead|toMove == 0 {
		return nil
	}
	buffer := buffers.Get().(*[regionSize]byte)
	defer buffers.Put(buffer)
	found, err := t.readPrivate(buffer, r, toRead)
	if err != nil {
		return fmt.Errorf("reading the sandbox's pages: %w", err)
	}
	for i := range (toRead &^ found).all() {
		r.blocks[i] = block{}
	}
	for i := range toMove.all() {
		if err := c.stack.layers[r.blocks[i].layer].readValid(buffer[i*blockSize:][:blockSize], r.blocks[i]); err != nil {
			return err
		}
	}
	return c.write(r, buffer, found|toMove)
}

// write puts those of a region's blocks in the layer that are neither zeros nor in a layer already.
func (c *Capture) write(r *region, buffer *[regionSize]byte, blocks bits) error {
	var written bits
	slots := make([]slot, 0, len(r.blocks))
	for i := range blocks.all() {
		data, b := buffer[i*blockSize:][:blockSize], &r.blocks[i]
		switch s := describe(data); {
		case s.filled == 0 && b.state == private:
			*b = block{}
		case b.state != private || !c.stack.holds(*b, s, data):
			copy(buffer[len(slots)*blockSize:], data)
			slots = append(slots, s)
			written.add(i)
		default:
			r.captured[i] = block{slot: b.slot, valid: allBits, layer: b.layer}
			r.pending.add(i)
		}
	}
	next, err := c.out.append(buffer[:], slots)
	if err != nil {
		return fmt.Errorf("writing the layer: %w", err)
	}
	for i := range written.all() {
		r.captured[i] = block{slot: next, valid: allBits, layer: c.id}
		next++
	}
	r.pending |= written
	return nil
}

// readPrivate reads blocks of the backing file to their places in buffer, but may leave out holes. It
// returns those that it has read.
func (t *Table) readPrivate(buffer *[regionSize]byte, r *region, blocks bits) (found bits, _ error) {
	for run := range blocks.runs(blockSize) {
		if t.backing.SeeksData {
			data, err := unix.Seek(t.backing.FD, int64(r.start+run.Start), unix.SEEK_DATA)
			if errors.Is(err, unix.ENXIO) {
				break
			} else if err != nil {
				return 0, err
			}
			if run.Start = (uint64(data) - r.start) / blockSize * blockSize; run.Start >= run.End {
				continue
			}
		}
		if err := readAt(t.backing.FD, buffer[run.Start:run.End], r.start+run.Start); err != nil {
			return 0, err
		}
		found |= spanning(run, blockSize)
	}
	return found, nil
}

// holds reports whether the place that b was copied from still has its data. Most blocks that are
// copied beside a write have not changed, nor have those of an object whose count went up and down.
func (s *Stack) holds(b block, described slot, data []byte) bool {
	l := s.layers[b.layer]
	if l == nil || l.slots[b.slot] != described {
		return false
	}
	buffer := buffers.Get().(*[regionSize]byte)
	defer buffers.Put(buffer)
	return l.read(buffer[:blockSize], b.slot) == nil && bytes.Equal(buffer[:blockSize], data)
}
