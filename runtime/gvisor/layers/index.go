package layers

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// IndexFile is the file of a snapshot that says where each block is.
const IndexFile = "layers.img"

// index is what that file holds, before its checksum. Only the build that wrote it reads it.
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

func (x index) write(w io.Writer) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(x); err != nil {
		return err
	}
	_, err := w.Write(binary.LittleEndian.AppendUint32(encoded.Bytes(), crc32.Checksum(encoded.Bytes(), castagnoli)))
	return err
}

func readIndex(r io.Reader) (x index, _ error) {
	encoded, err := io.ReadAll(r)
	if err != nil {
		return x, err
	}
	end := len(encoded) - crc32.Size
	if end < 0 || crc32.Checksum(encoded[:end], castagnoli) != binary.LittleEndian.Uint32(encoded[end:]) {
		return x, errors.New("its checksum is wrong")
	}
	return x, gob.NewDecoder(bytes.NewReader(encoded[:end])).Decode(&x)
}

// Restore returns the stack that an index describes, with every block shared. It takes over the files
// of the layers, which it is given by their names.
func Restore(r io.Reader, files map[string]*os.File) (*Stack, error) {
	saved, err := readIndex(r)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", IndexFile, err)
	}
	s := &Stack{restored: map[string]*Table{}}
	for id, name := range saved.Layers {
		if files[name] == nil {
			return nil, fmt.Errorf("layer %s is missing", name)
		}
		if s.layers[id], err = openLayer(name, files[name]); err != nil {
			return nil, err
		}
	}
	for name, runs := range saved.Tables {
		t := s.NewTable(Backing{FD: -1}, slices.Values([]Range{}))
		s.restored[name] = t
		var pages, end uint64
		for _, run := range runs {
			if l := s.layers[run.Layer]; l == nil || uint64(run.Slot)+run.Count > uint64(len(l.slots)) {
				return nil, fmt.Errorf("%s is damaged: it names blocks that no layer has", IndexFile)
			}
			for i := range run.Count {
				pages += uint64(t.dataPages(run.block(i)).count())
			}
			end = max(end, (run.Block+run.Count)*blockSize)
		}
		t.restored = runs
		t.sharedPages.Store(int64(pages))
		t.chunks.Store(new(make([]*chunk, (end+chunkSize-1)/chunkSize)))
	}
	return s, nil
}
