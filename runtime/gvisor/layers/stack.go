// Package layers keeps a sandbox's pages in a stack of immutable files, which sandboxes share, so that
// a snapshot writes only what has changed and a restore loads nothing.
//
// gVisor keeps all memory, and the contents of all writable files, in a few sparse host files. A Table
// sits in front of each such backing file, and says for each 64 KiB block whether it is there or in a
// layer. Reads go wherever the block is. A write first copies the block into the backing file, at the
// same offset, so nothing else in the kernel knows about layers.
//
//	         capture, then Adopt         Release          Punch
//	private ────────────────────► saved ────────► leaving ──────► shared
//	   ▲                            │                │               │
//	   └───────────── a write ──────┴────────────────┴───────────────┘
//
// Lock order: a MemoryFile's lock, region.mu, AddressSpace.mu.
package layers

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// layerID is a layer's place in a Stack. Zero is no layer.
type layerID uint8

// Stack is one sandbox's layers, and the tables that refer to them. The zero value has none.
// Calls of its methods, and of those of its Capture, must not overlap.
type Stack struct {
	// layers gets an entry before any block refers to it, and loses it only when none does.
	layers [256]*layer
	// capture is the last one, until it is adopted or the next begins.
	capture *Capture
	// captures counts those that have begun.
	captures atomic.Uint32

	mu     sync.Mutex
	tables []*Table
	// restored has the tables that Restore has read, by their names. One that is never asked for keeps no layer.
	restored map[string]*Table
}

// NewTable returns a table for a backing file that holds everything, in the ranges that used yields.
func (s *Stack) NewTable(backing Backing, used iter.Seq[Range]) *Table {
	t := &Table{stack: s, backing: backing}
	t.chunks.Store(new([]*chunk))
	for r := range used {
		for part := range t.parts(r) {
			part.dirty, part.written = true, true
		}
	}
	return s.add(t)
}

func (s *Stack) add(t *Table) *Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables = append(s.tables, t)
	return t
}

// RestoredTable gives the table that was frozen under a name its new backing file, which is empty. It
// returns nil unless the stack came from Restore.
func (s *Stack) RestoredTable(name string, backing Backing) (*Table, error) {
	t := s.restored[name]
	switch {
	case t != nil:
		t.backing = backing
		return s.add(t), nil
	case s.restored != nil:
		return nil, fmt.Errorf("%s has nothing for %q", IndexFile, name)
	}
	return nil, nil
}

// Capturing returns the capture that has begun and is not finished, or nil.
func (s *Stack) Capturing() *Capture {
	if s.capture == nil || s.capture.finished {
		return nil
	}
	return s.capture
}

// forEachRegion calls f with each region locked.
func (s *Stack) forEachRegion(f func(*Table, *region)) {
	s.mu.Lock()
	tables := s.tables
	s.mu.Unlock()
	for _, t := range tables {
		t.forEachRegion(func(r *region) { f(t, r) })
	}
}

// census counts blocks.
type census struct {
	// used includes the private blocks that were copied from a layer, which may still equal it.
	used  [256]int
	saved int
}

func (s *Stack) census(filesOnly bool) (c census) {
	s.forEachRegion(func(t *Table, r *region) {
		if filesOnly && !t.backing.OnDisk {
			return
		}
		for _, b := range r.blocks {
			c.used[b.layer]++
			if b.state == saved {
				c.saved++
			}
		}
	})
	return c
}

// Names lists the layers that a later capture may refer to.
func (s *Stack) Names() (names []string) {
	for _, l := range s.layers {
		if l != nil {
			names = append(names, l.name)
		}
	}
	return names
}

// freeID returns a place for another layer.
func (s *Stack) freeID() (layerID, error) {
	free := slices.Index(s.layers[1:], nil)
	if free < 0 {
		return 0, errors.New("the sandbox has too many layers")
	}
	return layerID(free + 1), nil
}

// Adopt lets the blocks that have not changed since the last capture refer to its layer, which must be
// durable by now. file is that layer opened for reading, or nil if the capture needed none.
func (s *Stack) Adopt(name string, file *os.File) error {
	c := s.capture
	if c == nil || !c.finished || c.name != name {
		return fmt.Errorf("the last capture did not write layer %q", name)
	}
	if name != "" {
		l, err := openLayer(name, file)
		if err != nil {
			return err
		}
		s.layers[c.id] = l
	}
	s.capture = nil
	for _, t := range c.frozen {
		t.forEachRegion((*region).adopt)
	}
	return nil
}

func (r *region) adopt() {
	var moved bits
	for i := range r.pending.all() {
		b := &r.blocks[i]
		state := max(b.state, saved)
		*b = r.captured[i]
		if b.state = state; state.inLayer() {
			moved.add(i)
		}
	}
	r.unmapBlocks(moved) // Or the layer that they were in would stay on disk.
	r.pending, r.dirty = 0, r.written
}
