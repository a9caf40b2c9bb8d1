package layers

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A layer's file is its blocks, and then a slot for each. Its name is a random ID and the CRC-32C of
// the whole file, which can be computed from the slots alone. So the slots are checked against the name,
// and each block against its slot when it is first used.

const (
	// Suffix ends the name of every layer.
	Suffix = ".layer"

	slotSize = 8
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeros      [blockSize]byte

	errShort = errors.New("the file ends early")
)

// DamageError means that a layer does not hold what was written to it.
type DamageError struct {
	Layer string
	Cause error
}

func (e *DamageError) Error() string { return fmt.Sprintf("layer %s is damaged: %v", e.Layer, e.Cause) }

// slot describes one block of a layer.
type slot struct {
	checksum uint32
	// filled has the pages that are not zeros.
	filled bits
}

func describe(data []byte) (s slot) {
	for page := range blockSize / pageSize {
		if !bytes.Equal(data[page*pageSize:][:pageSize], zeros[:pageSize]) {
			s.filled.add(page)
		}
	}
	s.checksum = crc32.Checksum(data, castagnoli)
	return s
}

// afterBlock tabulates, for each byte of a checksum, what it adds to the checksum once another block
// has been appended. CRCs are linear, so that is the same for every block.
var afterBlock = sync.OnceValue(func() (table *[4][256]uint32) {
	table = new([4][256]uint32)
	base := crc32.Update(0, castagnoli, zeros[:])
	for bit := range 32 {
		effect, row, step := crc32.Update(1<<bit, castagnoli, zeros[:])^base, &table[bit/8], 1<<(bit%8)
		for value := range step {
			row[step+value] = row[value] ^ effect
		}
	}
	return table
})

// nameEnding returns how the name of a layer with those slots ends, given them in both forms.
func nameEnding(slots []slot, encoded []byte) string {
	table, sum := afterBlock(), uint32(0)
	for _, s := range slots {
		sum = s.checksum ^ table[0][byte(sum)] ^ table[1][byte(sum>>8)] ^ table[2][byte(sum>>16)] ^ table[3][sum>>24]
	}
	return fmt.Sprintf("-%08x%s", crc32.Update(sum, castagnoli, encoded), Suffix)
}

// layer is a layer that is open for reading.
type layer struct {
	name  string
	file  *os.File
	fd    int
	slots []slot
	// data maps the blocks.
	data     []byte
	verified []atomic.Bool
}

// openLayer takes over file if it succeeds.
func openLayer(name string, file *os.File) (*layer, error) {
	l := &layer{name: name, file: file, fd: int(file.Fd())}
	var stat unix.Stat_t
	if err := unix.Fstat(l.fd, &stat); err != nil {
		return nil, fmt.Errorf("opening layer %s: %w", name, err)
	}
	count := stat.Size / (blockSize + slotSize)
	if count == 0 || stat.Size%(blockSize+slotSize) != 0 {
		return nil, &DamageError{name, fmt.Errorf("it has %d bytes", stat.Size)}
	}
	encoded := make([]byte, count*slotSize)
	if err := readAt(l.fd, encoded, uint64(count)*blockSize); err != nil {
		return nil, &DamageError{name, err}
	}
	l.slots, l.verified = make([]slot, count), make([]atomic.Bool, count)
	for i := range l.slots {
		l.slots[i] = slot{binary.LittleEndian.Uint32(encoded[i*slotSize:]), bits(binary.LittleEndian.Uint32(encoded[i*slotSize+4:]))}
	}
	if !strings.HasSuffix(name, nameEnding(l.slots, encoded)) {
		return nil, &DamageError{name, errors.New("its checksums do not match its name")}
	}
	var err error
	if l.data, err = unix.Mmap(l.fd, 0, int(count)*blockSize, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("mapping layer %s: %w", name, err)
	}
	return l, nil
}

// hasOtherUsers relies on the node, which gives each snapshot and each sandbox a hard link of its own,
// and keeps one more.
func (l *layer) hasOtherUsers() bool {
	var stat unix.Stat_t
	return unix.Fstat(l.fd, &stat) != nil || stat.Nlink > 2
}

func (l *layer) close() {
	_ = unix.Munmap(l.data) // It fails only for what is not mapped.
	_ = l.file.Close()
}

// read fills data with the blocks from first on. It checks them every time, since a copy that is
// damaged would get a new checksum.
func (l *layer) read(data []byte, first uint32) error {
	if err := readAt(l.fd, data, uint64(first)*blockSize); err != nil {
		return &DamageError{l.name, err}
	}
	for i := first; len(data) > 0; i, data = i+1, data[blockSize:] {
		if got, want := crc32.Checksum(data[:blockSize], castagnoli), l.slots[i].checksum; got != want {
			return &DamageError{l.name, fmt.Errorf("the checksum of block %d is %08x and should be %08x", i, got, want)}
		}
		l.verified[i].Store(true)
	}
	return nil
}

// readValid reads one block, with zeros for its pages that have been freed.
func (l *layer) readValid(data []byte, b block) error {
	err := l.read(data, b.slot)
	for run := range (^b.valid).runs(pageSize) {
		clear(data[run.Start:run.End])
	}
	return err
}

// verify checks the blocks of r that have not been used before.
func (l *layer) verify(r Range) error {
	for i := r.Start / blockSize; i*blockSize < r.End; i++ {
		if l.verified[i].Load() {
			continue
		}
		buffer := buffers.Get().(*[regionSize]byte)
		err := l.read(buffer[:blockSize], uint32(i))
		if buffers.Put(buffer); err != nil {
			return err
		}
	}
	return nil
}

// writer writes a new layer. It is safe for concurrent use.
type writer struct {
	fd    int
	mu    sync.Mutex
	slots []slot
}

// append writes blocks, and returns the place of the first.
func (w *writer) append(data []byte, slots []slot) (first uint32, err error) {
	w.mu.Lock()
	first, w.slots = uint32(len(w.slots)), append(w.slots, slots...)
	w.mu.Unlock()

	// Blocks that are mostly zeros get holes. In others, holes would cost more time than they save space.
	var dense bits
	for i, s := range slots {
		if s.filled.count() > 8 {
			dense.add(i)
			continue
		}
		for run := range s.filled.runs(pageSize) {
			at := uint64(i)*blockSize + run.Start
			if err := writeAt(w.fd, data[at:][:run.length()], uint64(first)*blockSize+at); err != nil {
				return 0, err
			}
		}
	}
	for run := range dense.runs(blockSize) {
		if err := writeAt(w.fd, data[run.Start:run.End], uint64(first)*blockSize+run.Start); err != nil {
			return 0, err
		}
	}
	return first, nil
}

// finish returns the layer's name, or "" if it has no blocks.
func (w *writer) finish() (name string, err error) {
	if len(w.slots) == 0 {
		return "", nil
	}
	encoded := make([]byte, 0, len(w.slots)*slotSize)
	for _, s := range w.slots {
		encoded = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(encoded, s.checksum), uint32(s.filled))
	}
	return strings.ToLower(rand.Text()) + nameEnding(w.slots, encoded), writeAt(w.fd, encoded, uint64(len(w.slots))*blockSize)
}
