// Package dirpack encodes the files of a directory that nothing is using, so that a kernel saves and
// restores them as one string. As objects, each would take 5 µs to save and as long to restore.
//
// Package filetree stores listings for later builds to read, so the encoding must not change.
package dirpack

import (
	"encoding/binary"
	"iter"
)

// MaxNestedBytes is the largest listing that should go into its parent's. Opening the parent copies it.
const MaxNestedBytes = 64 << 10

// Listing is encoded entries. The zero value has none.
type Listing struct {
	Data string
	// HeapBytes is how much more they would take as objects, with all that is below them.
	HeapBytes int64
}

// Extent says that the bytes of a file from Start to End are at Offset in its MemoryFile.
type Extent struct{ Start, End, Offset uint64 }

// Entry is a regular file, a symbolic link or a directory.
type Entry struct {
	Name string
	// After is how many files that are not in the listing come between the last entry and this one.
	After uint64

	Ino                               uint64
	Mode, UID, GID, Links             uint32
	Born, Accessed, Changed, Modified int64

	// Size is a regular file's bytes, or a directory's number of children.
	Size     uint64
	Extents  []Extent
	Target   string
	Children Listing
}

// Builder makes a listing. The zero value is ready.
type Builder struct {
	data      []byte
	heapBytes int64
}

// Add appends the entry of a file whose own objects take objectBytes.
func (b *Builder) Add(e *Entry, objectBytes int) {
	before := len(b.data)
	// The other times are mostly close to the first. A difference that overflows wraps back in Entries.
	b.data = binary.AppendVarint(b.data, e.Born)
	for _, time := range [...]int64{e.Accessed, e.Changed, e.Modified} {
		b.data = binary.AppendVarint(b.data, time-e.Born)
	}
	b.numbers(e.After, e.Ino, uint64(e.Mode), uint64(e.UID), uint64(e.GID), uint64(e.Links), e.Size, uint64(e.Children.HeapBytes), uint64(len(e.Extents)))
	for _, extent := range e.Extents {
		b.numbers(extent.Start, extent.End, extent.Offset)
	}
	for _, text := range [...]string{e.Name, e.Target, e.Children.Data} {
		b.numbers(uint64(len(text)))
		b.data = append(b.data, text...)
	}
	encodedBytes := len(b.data) - before - len(e.Children.Data)
	b.heapBytes += int64(objectBytes-encodedBytes) + e.Children.HeapBytes
}

func (b *Builder) numbers(numbers ...uint64) {
	for _, n := range numbers {
		b.data = binary.AppendUvarint(b.data, n)
	}
}

// Listing returns what has been added.
func (b *Builder) Listing() Listing { return Listing{string(b.data), b.heapBytes} }

// Entries yields them in the order that they were added. Each is good until the next, but its strings
// are copies, so that one file never keeps a whole listing in memory. A malformed listing ends early.
func (l Listing) Entries() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		var e Entry
		for r := reader(l.Data); len(r) > 0; {
			e.Born = r.signed()
			e.Accessed, e.Changed, e.Modified = e.Born+r.signed(), e.Born+r.signed(), e.Born+r.signed()
			e.After, e.Ino = r.number(), r.number()
			e.Mode, e.UID, e.GID, e.Links = uint32(r.number()), uint32(r.number()), uint32(r.number()), uint32(r.number())
			e.Size, e.Children.HeapBytes, e.Extents = r.number(), int64(r.number()), e.Extents[:0]
			for range min(r.number(), uint64(len(r))) {
				e.Extents = append(e.Extents, Extent{r.number(), r.number(), r.number()})
			}
			e.Name, e.Target, e.Children.Data = r.text(), r.text(), r.text()
			if r == nil || !yield(&e) {
				return
			}
		}
	}
}

// reader is what is left of a listing, or nil if that is malformed.
type reader []byte

func (r *reader) skip(size int) {
	if size > 0 {
		*r = (*r)[size:]
	} else {
		*r = nil
	}
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(*r)
	r.skip(size)
	return n
}

func (r *reader) signed() int64 {
	n, size := binary.Varint(*r)
	r.skip(size)
	return n
}

func (r *reader) text() (text string) {
	if size := r.number(); size <= uint64(len(*r)) {
		text, *r = string((*r)[:size]), (*r)[size:]
	} else {
		*r = nil
	}
	return text
}
