package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// maxLayers is the most that a snapshot should have. Each is a file to link, open and map in a restore.
	maxLayers = 32

	// layerLimit is the most when there is no room to merge them. A control call passes 128 files.
	layerLimit = 100

	// tierRatio is how much larger than the smallest a layer may be, and still be merged with it.
	// Merging layers of like size writes each block again only a logarithmic number of times.
	tierRatio = 4

	// trimBlocks is how much there must be to gain before the sandbox is paused for it.
	trimBlocks = 8 << 20 / blockSize
)

// layerSize is in blocks.
type layerSize struct {
	id          layerID
	total, used int
}

// isWasteful reports whether copying what is used would free at least twice as much.
func (l layerSize) isWasteful() bool { return 3*l.used <= l.total }

// chooseMerge returns the layers that the next snapshot does without, by having their blocks in its own.
// Those blocks are no more than budget.
func chooseMerge(layers []layerSize, budget int) (merge []layerID) {
	take := func(l layerSize) bool {
		fits := l.used <= budget
		if fits {
			merge, budget = append(merge, l.id), budget-l.used
		}
		return fits
	}
	slices.SortStableFunc(layers, func(a, b layerSize) int { return cmp.Compare(a.used, b.used) })
	kept := slices.DeleteFunc(layers, func(l layerSize) bool { return l.isWasteful() && take(l) })
	if len(kept) < maxLayers {
		return merge
	}
	// The new layer takes one place, and a second spares the snapshot after it a merge.
	for i, l := range kept {
		if len(kept)-i < maxLayers-1 && l.used > tierRatio*kept[0].used || !take(l) {
			break
		}
	}
	return merge
}

// Evacuate gives up a capture that has not been adopted. It then copies into the backing files what is
// used of each wasteful layer that no snapshot has, and of the layer named damaged. It reports whether
// Release and CloseUnused are worth a pause, which they may be even after an error.
func (s *Stack) Evacuate(damaged string) (worthPausing bool, err error) {
	if s.capture != nil {
		s.capture.Abort()
	}
	counted, gain, evacuating := s.census(false), 0, [256]bool{}
	for id, l := range s.layers {
		if l == nil {
			continue
		}
		size := layerSize{total: len(l.slots), used: counted.used[id]}
		if l.name == damaged || size.used == 0 || size.isWasteful() && !l.hasOtherUsers() {
			evacuating[id] = true
			gain += size.total - size.used
		}
	}
	if gain+counted.saved < trimBlocks && !slices.Contains(s.Names(), damaged) {
		return false, nil
	}
	s.forEachRegion(func(t *Table, r *region) {
		blocks := r.where(func(b block) bool { return evacuating[b.layer] })
		if blocks == 0 || err != nil {
			return
		}
		if err = t.makePrivate(r, blocks, 0); err == nil {
			for i := range blocks.all() {
				r.blocks[i] = block{}
			}
		}
	})
	if _, named := errors.AsType[*DamageError](err); err != nil && !named && damaged != "" {
		err = &DamageError{damaged, fmt.Errorf("what is needed of it could not be copied: %w", err)}
	}
	return true, err
}

// Release makes the saved blocks be read from their layers. The kernel must be paused, since it may
// otherwise be reading the backing files. Then all that Table.Leaving yields must be unmapped before Punch.
func (s *Stack) Release() {
	s.forEachRegion(func(_ *Table, r *region) {
		for i := range r.where(func(b block) bool { return b.state == saved }).all() {
			r.blocks[i].state = leaving
		}
	})
}

// Punch frees the backing files' copies of what has been released. Unlike the stack's other methods,
// it may overlap any but Release.
func (s *Stack) Punch() {
	s.forEachRegion(func(t *Table, r *region) {
		for run := range r.where(func(b block) bool { return b.state == leaving }).runs(blockSize) {
			// If it fails, the copy stays and is never read.
			_ = unix.Fallocate(t.backing.FD, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(r.start+run.Start), int64(run.length()))
			for i := range spanning(run, blockSize).all() {
				b := r.blocks[i]
				b.state = shared
				t.set(&r.blocks[i], b)
			}
		}
	})
}

// CloseUnused closes the layers that no block refers to. The kernel must be paused, since it may
// otherwise be reading one, and no region may be frozen.
func (s *Stack) CloseUnused() {
	for id, used := range s.census(false).used {
		if l := s.layers[id]; l != nil && used == 0 {
			l.close()
			s.layers[id] = nil
		}
	}
}
