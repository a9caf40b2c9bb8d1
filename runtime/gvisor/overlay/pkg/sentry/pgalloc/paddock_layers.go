package pgalloc

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/safemem"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/usage"

	"paddock.dev/paddock/runtime/gvisor/layers"
)

// Layers is the stack of this process's kernel. A restore replaces it before anything uses it.
var Layers = new(layers.Stack)

// layerTable is nil until a MemoryFile is first captured or is restored, so until then nothing is slower.
type layerTable = atomic.Pointer[layers.Table]

// Table returns the file's table, or nil if it has none.
func (f *MemoryFile) Table() *layers.Table { return f.table.Load() }

// CheckLayerError ends the kernel if err is damage, since no process could do without the page.
func CheckLayerError(err error) error {
	if _, damaged := errors.AsType[*layers.DamageError](err); damaged {
		panic(err.Error())
	}
	return err
}

func (f *MemoryFile) backing() layers.Backing {
	return layers.Backing{FD: f.FD(), SeeksData: f.newHostFileDataSeeker() != nil, OnDisk: f.IsDiskBacked()}
}

// saveToLayers is the rest of SaveTo, unless it returns false. It needs f.mu.
func (f *MemoryFile) saveToLayers(w io.Writer) (bool, error) {
	capture := Layers.Capturing()
	if capture == nil {
		if f.Table() != nil { // The pages that are in layers would be taken for zeros.
			return true, errors.New("a sandbox that has layers can only be saved to layers")
		}
		return false, nil
	}
	if f.Table() == nil {
		f.table.Store(Layers.NewTable(f.backing(), f.allocatedRanges()))
	}
	capture.Freeze(f.ResourceID().String(), f.Table())

	metadata := f.exportMetadataProto()
	for _, account := range metadata.MemAcct {
		account.KnownCommitted = false // So that LoadFrom expects no pages.
	}
	data, err := proto.Marshal(metadata)
	if err == nil {
		_, err = w.Write(slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(data))), data))
	}
	return true, err
}

func (f *MemoryFile) allocatedRanges() iter.Seq[layers.Range] {
	return func(yield func(layers.Range) bool) {
		for seg := f.memAcct.FirstSegment(); seg.Ok(); seg = seg.NextSegment() {
			if !yield(layers.Range(seg.Range())) {
				return
			}
		}
	}
}

func (f *MemoryFile) restoreTable() error {
	table, err := Layers.RestoredTable(f.ResourceID().String(), f.backing())
	f.table.Store(table)
	return err
}

// RestoreRanges gives a new MemoryFile the pages that the restored stack has for it in used, each with
// one reference. used is in order, and its ranges do not overlap.
func (f *MemoryFile) RestoreRanges(used []memmap.FileRange, kind usage.MemoryKind) error {
	if err := f.restoreTable(); err != nil {
		return err
	}
	end := f.Table().End()
	if len(used) > 0 {
		end = max(end, used[len(used)-1].End)
	}
	if end == 0 {
		return nil
	}
	// To free the rest also takes out of the table what belonged to deleted files that were still open.
	all, err := f.Allocate(end, AllocOpts{Kind: kind, Mode: AllocateUncommitted})
	if err != nil || all.Start != 0 {
		return cmp.Or(err, errors.New("the filesystem is not empty"))
	}
	for _, next := range append(used, memmap.FileRange{Start: end, End: end}) {
		if all.Start < next.Start {
			f.DecRef(memmap.FileRange{Start: all.Start, End: next.Start})
		}
		all.Start = next.End
	}
	return nil
}

// PrepareWrite must come before anything writes to fr in the backing file.
func (f *MemoryFile) PrepareWrite(fr memmap.FileRange) error {
	if table := f.Table(); table != nil {
		return CheckLayerError(table.PrepareWrite(layers.Range(fr)))
	}
	return nil
}

// mapLayers is MapInternal, unless it returns nothing because the backing file will do.
func (f *MemoryFile) mapLayers(fr memmap.FileRange, at hostarch.AccessType) (safemem.BlockSeq, error) {
	table := f.Table()
	if table == nil || at.Write {
		return safemem.BlockSeq{}, f.PrepareWrite(fr)
	}
	pieces, err := table.AppendPieces(make([]layers.Piece, 0, 2), layers.Range(fr))
	switch {
	case err != nil:
		return safemem.BlockSeq{}, CheckLayerError(err)
	case len(pieces) > 1:
	case pieces[0].LayerData() == nil:
		return safemem.BlockSeq{}, nil
	default:
		return safemem.BlockSeqOf(safemem.BlockFromUnsafeSlice(pieces[0].LayerData())), nil
	}
	blocks := make([]safemem.Block, 0, len(pieces))
	for _, piece := range pieces {
		if data := piece.LayerData(); data != nil {
			blocks = append(blocks, safemem.BlockFromUnsafeSlice(data))
		} else {
			f.forEachMappingSlice(memmap.FileRange(piece.Range), func(data []byte) { blocks = append(blocks, safemem.BlockFromSafeSlice(data)) })
		}
	}
	return safemem.BlockSeqFromSlice(blocks), nil
}

func (f *MemoryFile) forgetLayers(fr memmap.FileRange, mapped bool) {
	if table := f.Table(); table != nil {
		table.Forget(layers.Range(fr), mapped)
	}
}

// sharedBytes counts as the sandbox's memory, although the host can drop it, so that a limit means
// the same before and after a snapshot.
func (f *MemoryFile) sharedBytes() uint64 {
	if table := f.Table(); table != nil {
		return table.SharedBytes()
	}
	return 0
}

// mincore is mincore(2) for a part of a chunk, with the pages of sharedBytes.
func (f *MemoryFile) mincore(chunk *chunkInfo, fr memmap.FileRange, pages []byte) error {
	err := mincore(chunk.sliceAt(fr), pages)
	if table := f.Table(); table != nil {
		table.MarkShared(layers.Range(fr), pages)
	}
	return err
}
