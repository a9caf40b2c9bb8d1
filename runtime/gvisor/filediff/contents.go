package filediff

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"unicode/utf8"

	"paddock.dev/paddock/runtime/gvisor/dirpack"
	"paddock.dev/paddock/runtime/gvisor/layers"
)

// pieceBytes is the most that is compared at a time.
const pieceBytes = 64 << 10

// contents reads a regular file.
type contents struct {
	*file
	// opened is the image's file, or nil for one of the sandbox's own.
	opened *os.File
}

func (f *file) contents() (c contents, err error) {
	if c.file = f; !f.own {
		c.opened, err = f.of.image.Open(f.inImage)
	}
	return c, err
}

func (c contents) close() {
	if c.opened != nil {
		_ = c.opened.Close()
	}
}

// locate returns where the next bytes of an own file are. A hole is one piece, however long.
func (c contents) locate(offset uint64) (_ layers.Place, length uint64) {
	i, _ := slices.BinarySearchFunc(c.Extents, offset+1, func(e dirpack.Extent, end uint64) int { return cmp.Compare(e.End, end) })
	if i == len(c.Extents) {
		return layers.Place{}, math.MaxUint64
	}
	extent := c.Extents[i]
	if offset < extent.Start {
		return layers.Place{}, extent.Start - offset
	}
	place, length := c.of.saved.Locate(c.of.table, extent.Offset+offset-extent.Start)
	return place, max(1, min(length, extent.End-offset))
}

// readAt fills data, which must not pass the end of the file.
func (c contents) readAt(data []byte, offset uint64) error {
	if c.opened != nil {
		_, err := c.opened.ReadAt(data, int64(offset))
		return err
	}
	for len(data) > 0 {
		place, length := c.locate(offset)
		found, err := c.of.saved.Read(place)
		if err != nil {
			return err
		}
		n := copy(data, found[:min(length, uint64(len(found)))])
		data, offset = data[n:], offset+uint64(n)
	}
	return nil
}

// sameContents compares two regular files of one size. It reads only what they do not share in a layer.
func (d *differ) sameContents(a, b *file) (bool, error) {
	from, fromErr := a.contents()
	defer from.close()
	to, toErr := b.contents()
	defer to.close()
	if err := errors.Join(fromErr, toErr); err != nil {
		return false, err
	}
	for offset, length := uint64(0), uint64(0); offset < a.Size; offset += length {
		if length = a.Size - offset; a.own && b.own {
			fromPlace, fromLength := from.locate(offset)
			toPlace, toLength := to.locate(offset)
			if length = min(length, fromLength, toLength); fromPlace == toPlace {
				continue
			}
		}
		length = min(length, pieceBytes)
		before, after := d.buffers[0][:length], d.buffers[1][:length]
		if err := errors.Join(from.readAt(before, offset), to.readAt(after, offset)); err != nil || !bytes.Equal(before, after) {
			return false, err
		}
	}
	return true, nil
}

// text returns a regular file's contents, or nil if they are not text.
func (f *file) text() (*string, error) {
	c, err := f.contents()
	if err != nil {
		return nil, err
	}
	defer c.close()
	data := make([]byte, f.Size)
	if err := c.readAt(data, 0); err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, err
	}
	return new(string(data)), nil
}
