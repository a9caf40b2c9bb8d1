package layers

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"paddock.dev/paddock/runtime/gvisor/checked"
)

// IndexFile is the file of a snapshot that says where each block is.
const IndexFile = "layers.img"

// index is what that file holds, before its checksum. Later builds read it to start from files alone.
type index struct {
	Layers map[layerID]string
	Tables map[string][]run
}

// run is blocks that follow each other both in a table and in a layer. A block in no run is zeros.
type run struct {
	Block, Count uint64
	Layer        layerID
	Slot         uint32
	Valid        bits
}

func (r run) block(i uint64) block { return block{r.Slot + uint32(i), r.Valid, r.Layer, shared} }

func appendRuns(runs []run, r *region) []run {
	for i, b := range r.captured {
		if b.layer == 0 {
			continue
		}
		next := run{r.start/blockSize + uint64(i), 1, b.layer, b.slot, b.valid}
		if n := len(runs); n > 0 {
			if last := &runs[n-1]; next == (run{last.Block + last.Count, 1, last.Layer, last.Slot + uint32(last.Count), last.Valid}) {
				last.Count++
				continue
			}
		}
		runs = append(runs, next)
	}
	return runs
}

func (x index) write(w io.Writer) error { return checked.Write(w, x) }

func readIndex(r io.Reader) (x index, _ error) {
	if err := checked.Read(r, &x); err != nil {
		return x, fmt.Errorf("%s is damaged: %w", IndexFile, err)
	}
	return x, nil
}

// Restore returns the stack that an index describes, with every block shared. It takes over the files
// of the layers, which it is given by their names.
func Restore(r io.Reader, files map[string]*os.File) (*Stack, error) {
	saved, err := readIndex(r)
	if err != nil {
		return nil, err
	}
	return saved.restore(files)
}

// RestoreTables is Restore for some of the tables. It is given all of the index's layers in the order
// of their names, and closes those that it does not need, which may be damaged.
func RestoreTables(r io.Reader, ordered []*os.File, tables []string) (*Stack, error) {
	saved, err := readIndex(r)
	if err != nil {
		return nil, err
	}
	if len(ordered) != len(saved.Layers) {
		return nil, fmt.Errorf("%s names %d layers, and there are %d", IndexFile, len(saved.Layers), len(ordered))
	}
	files := map[string]*os.File{}
	for i, name := range slices.Sorted(maps.Values(saved.Layers)) {
		files[name] = ordered[i]
	}
	maps.DeleteFunc(saved.Tables, func(name string, _ []run) bool { return !slices.Contains(tables, name) })
	var needed [256]bool
	for _, runs := range saved.Tables {
		for _, run := range runs {
			needed[run.Layer] = true
		}
	}
	for id, name := range saved.Layers {
		if !needed[id] {
			_ = files[name].Close()
			delete(saved.Layers, id)
		}
	}
	return saved.restore(files)
}

func (x index) restore(files map[string]*os.File) (_ *Stack, err error) {
	s := &Stack{restored: map[string]*Table{}}
	for id, name := range x.Layers {
		if files[name] == nil {
			return nil, fmt.Errorf("layer %s is missing", name)
		}
		if s.layers[id], err = openLayer(name, files[name]); err != nil {
			return nil, err
		}
	}
	for name, runs := range x.Tables {
		t := &Table{stack: s, restored: runs}
		s.restored[name] = t
		var pages, end uint64
		for _, run := range runs {
			if l := s.layers[run.Layer]; l == nil || uint64(run.Slot)+run.Count > uint64(len(l.slots)) {
				return nil, errNoSuchBlock
			}
			for i := range run.Count {
				pages += uint64(t.dataPages(run.block(i)).count())
			}
			end = max(end, (run.Block+run.Count)*blockSize)
		}
		t.sharedPages.Store(int64(pages))
		t.chunks.Store(new(make([]*chunk, (end+chunkSize-1)/chunkSize)))
	}
	return s, nil
}

var errNoSuchBlock = errors.New(IndexFile + " is damaged: it names blocks that no layer has")

// End is an offset from which the table has nothing.
func (t *Table) End() uint64 { return uint64(len(*t.chunks.Load())) * chunkSize }
