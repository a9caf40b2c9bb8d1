package layers

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// Saved reads a snapshot's tables from outside a kernel. It does not trust the index.
type Saved struct {
	dir    string
	index  index
	layers map[layerID]*layer

	// last is the block that buffer holds.
	last   Place
	buffer [blockSize]byte
}

// OpenSaved returns the snapshot in a directory. Its files stay open until the process ends.
func OpenSaved(dir string) (*Saved, error) {
	file, err := os.Open(filepath.Join(dir, IndexFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s := &Saved{dir: dir, layers: map[layerID]*layer{}}
	s.index, err = readIndex(file)
	return s, err
}

// Place is where some bytes are. Equal places hold equal bytes, in any snapshot. The zero value holds zeros.
type Place struct {
	layer  string
	slot   uint32
	valid  bits
	offset uint64
}

// Locate returns where a table has the bytes from an offset to the end of its block, and how many those are.
func (s *Saved) Locate(table string, offset uint64) (_ Place, length uint64) {
	runs, number := s.index.Tables[table], offset/blockSize
	length = blockSize - offset%blockSize
	i, found := slices.BinarySearchFunc(runs, number, func(r run, number uint64) int { return cmp.Compare(r.Block, number) })
	if !found {
		i--
	}
	if i < 0 || number-runs[i].Block >= runs[i].Count {
		return Place{}, length
	}
	b := runs[i].block(number - runs[i].Block)
	return Place{s.index.Layers[b.layer], b.slot, b.valid, offset % blockSize}, length
}

// Read returns the bytes of a place, to the end of its block. They are good until the next call.
func (s *Saved) Read(p Place) ([]byte, error) {
	if p == (Place{}) {
		return zeros[:], nil
	}
	offset := p.offset
	if p.offset = 0; p != s.last {
		l, err := s.layer(p.layer)
		if err != nil {
			return nil, err
		}
		if s.last = (Place{}); int(p.slot) >= len(l.slots) {
			return nil, errNoSuchBlock
		}
		if err := l.readValid(s.buffer[:], block{slot: p.slot, valid: p.valid}); err != nil {
			return nil, err
		}
		s.last = p
	}
	return s.buffer[offset:], nil
}

func (s *Saved) layer(name string) (*layer, error) {
	for id, known := range s.index.Layers {
		if known != name {
			continue
		}
		if s.layers[id] == nil {
			file, err := os.OpenInRoot(s.dir, name)
			if err != nil {
				return nil, err
			}
			if s.layers[id], err = openLayer(name, file); err != nil {
				return nil, err
			}
		}
		return s.layers[id], nil
	}
	return nil, errNoSuchBlock
}
