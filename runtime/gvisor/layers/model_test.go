package layers

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// fileSize spans the end of a chunk of regions when it starts at fileStart.
const (
	fileStart = chunkSize - 2*regionSize
	fileSize  = 5 * regionSize
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sandbox stands in for a kernel with one backing file. want is what that file should read as.
type sandbox struct {
	*testing.T
	dir     string
	stack   *Stack
	table   *Table
	backing *os.File
	want    []byte
	// processes map the whole file, each at an address of its own.
	processes []*process
}

// snapshot is what a capture has written, and what the file held at that moment.
type snapshot struct {
	index  []byte
	layers []string
	want   []byte
}

func newSandbox(t *testing.T, dir string) *sandbox {
	s := &sandbox{T: t, dir: dir, stack: new(Stack), backing: must(os.CreateTemp(dir, "backing")), want: make([]byte, fileSize)}
	check(t, s.backing.Truncate(fileStart+fileSize))
	s.table = s.stack.NewTable(Backing{FD: int(s.backing.Fd()), SeeksData: true}, slices.Values([]Range{}))
	for i := range uint64(2) {
		p := &process{base: i << 40, pages: map[uint64]Piece{}}
		p.Open(p.unmap)
		s.processes = append(s.processes, p)
	}
	t.Cleanup(s.close)
	return s
}

func (s *sandbox) close() {
	for id, l := range s.stack.layers {
		if l != nil {
			l.close()
			s.stack.layers[id] = nil
		}
	}
	_, _ = s.backing.Close(), os.Remove(s.backing.Name())
}

func (s *sandbox) restore(from snapshot) (*sandbox, error) {
	files := map[string]*os.File{}
	for _, name := range from.layers {
		files[name] = must(os.Open(filepath.Join(s.dir, name)))
	}
	stack, err := Restore(bytes.NewReader(from.index), files)
	if err != nil {
		return nil, err
	}
	child := newSandbox(s.T, s.dir)
	child.stack, child.want = stack, slices.Clone(from.want)
	child.table, err = stack.RestoredTable("memory", Backing{FD: int(child.backing.Fd())})
	return child, err
}

// process is a page table. A page that it has is used without asking the Table, as by a real process.
type process struct {
	AddressSpace
	base  uint64
	pages map[uint64]Piece
}

func (p *process) unmap(addr, length uint64) {
	maps.DeleteFunc(p.pages, func(page uint64, _ Piece) bool { return page >= addr && page-addr < length })
}

// touch returns where a page is mapped from, after a fault if it needs one.
func (s *sandbox) touch(p *process, offset uint64, write bool) Piece {
	if page, ok := p.pages[p.base+offset]; ok && (page.Writable || !write) {
		return page
	}
	if write {
		check(s, s.table.PrepareWrite(Range{offset, offset + pageSize}))
	}
	window := offset - offset%(2*regionSize)
	r := s.table.Around(offset, Range{window, window + 2*regionSize}.intersect(Range{fileStart, fileStart + fileSize}))
	check(s, s.table.Map(&p.AddressSpace, p.base+r.Start, r, true, func(piece Piece) error {
		for at := piece.Start; at < piece.End; at += pageSize {
			p.pages[p.base+at] = Piece{FD: piece.FD, Offset: piece.Offset + at - piece.Start, Writable: piece.Writable}
		}
		return nil
	}))
	page, ok := p.pages[p.base+offset]
	if !ok || write && !page.Writable {
		s.Fatalf("a fault at %#x did not map its page", offset)
	}
	return page
}

func (s *sandbox) unmapAll(parts func(Range) iter.Seq[Range]) {
	for r := range parts(Range{fileStart, fileStart + fileSize}) {
		for _, p := range s.processes {
			p.unmap(p.base+r.Start, r.length())
		}
	}
}

func (s *sandbox) write(offset uint64, data []byte) {
	check(s, s.table.PrepareWrite(Range{fileStart + offset, fileStart + offset + uint64(len(data))}))
	must(s.backing.WriteAt(data, int64(fileStart+offset)))
	copy(s.want[offset:], data)
}

func (s *sandbox) free(r Range) {
	s.table.Forget(Range{fileStart + r.Start, fileStart + r.End}, true)
	check(s, unix.Fallocate(int(s.backing.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(fileStart+r.Start), int64(r.length())))
	clear(s.want[r.Start:r.End])
}

func (s *sandbox) read(r Range) ([]byte, error) {
	pieces, err := s.table.AppendPieces(nil, Range{fileStart + r.Start, fileStart + r.End})
	var got []byte
	for _, p := range pieces {
		data := p.LayerData()
		if data == nil {
			data = make([]byte, p.length())
			check(s, readAt(p.FD, data, p.Offset))
		}
		got = append(got, data...)
	}
	return got, err
}

func (s *sandbox) checkRange(r Range) {
	s.Helper()
	if !bytes.Equal(must(s.read(r)), s.want[r.Start:r.End]) {
		s.Fatalf("bytes %#x to %#x are wrong", r.Start, r.End)
	}
}

// capture takes a snapshot, and calls meanwhile after the freeze and again before the adoption.
func (s *sandbox) capture(adopt bool, meanwhile func()) snapshot {
	file := must(os.CreateTemp(s.dir, "partial"))
	defer file.Close()
	c := must(s.stack.Begin(int(file.Fd()), Options{MergeBytes: fileSize}))
	s.unmapAll(s.table.Written)
	c.Freeze("memory", s.table)
	saved := snapshot{want: slices.Clone(s.want)}
	meanwhile()
	var index bytes.Buffer
	name, earlier, err := c.Finish(&index)
	check(s, err)
	saved.index, saved.layers = index.Bytes(), earlier
	var reopened *os.File
	if name != "" {
		saved.layers = append(saved.layers, name)
		check(s, os.Rename(file.Name(), filepath.Join(s.dir, name)))
		reopened = must(os.Open(filepath.Join(s.dir, name)))
	}
	if meanwhile(); adopt {
		check(s, s.stack.Adopt(name, reopened))
	}
	return saved
}

// trim calls meanwhile before the punch.
func (s *sandbox) trim(meanwhile func()) {
	must(s.stack.Evacuate(""))
	s.stack.Release()
	s.unmapAll(s.table.Leaving)
	s.stack.CloseUnused()
	meanwhile()
	s.stack.Punch()
}

func randomBytes(random *rand.Rand, n uint64) []byte {
	data := make([]byte, n)
	if random.IntN(4) > 0 {
		var seed [32]byte
		seed[0], seed[1], seed[2] = byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())
		_, _ = rand.NewChaCha8(seed).Read(data)
	}
	return data
}

// work does a few random things that a kernel and its processes do.
func (s *sandbox) work(random *rand.Rand) {
	for range random.IntN(8) {
		start := random.Uint64N(fileSize)
		r := Range{start, min(fileSize, start+1+random.Uint64N(1<<random.IntN(22)))}
		p, page := s.processes[random.IntN(len(s.processes))], start-start%pageSize
		switch random.IntN(7) {
		case 0:
			s.write(r.Start, randomBytes(random, r.length()))
		case 1:
			s.write(r.Start, slices.Clone(s.want[r.Start:r.End]))
		case 2:
			s.free(Range{page, (r.End + pageSize - 1) / pageSize * pageSize})
		case 3:
			s.checkRange(r)
		case 4:
			from, data := s.touch(p, fileStart+page, true), randomBytes(random, pageSize)
			check(s, writeAt(from.FD, data, from.Offset))
			copy(s.want[page:], data)
		default:
			s.touch(p, fileStart+page, false)
		}
	}
}

// checkAll compares the file, every page that a process has mapped, and the count of shared pages.
func (s *sandbox) checkAll() {
	s.Helper()
	s.checkRange(Range{0, fileSize})
	data := make([]byte, pageSize)
	for _, p := range s.processes {
		for addr, from := range p.pages {
			check(s, readAt(from.FD, data, from.Offset))
			if offset := addr - p.base - fileStart; !bytes.Equal(data, s.want[offset:][:pageSize]) {
				s.Fatalf("a process has the wrong page at %#x", offset)
			}
		}
	}
	pages := make([]byte, fileSize/pageSize)
	s.table.MarkShared(Range{fileStart, fileStart + fileSize}, pages)
	if marked := uint64(bytes.Count(pages, []byte{1})) * pageSize; marked != s.table.SharedBytes() {
		s.Fatalf("%d bytes are marked as shared, and %d counted", marked, s.table.SharedBytes())
	}
}

func TestEveryByteMatchesAModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := newSandbox(t, t.TempDir())
			work := func() { s.work(random) }
			var snapshots []snapshot
			for range 80 {
				switch work(); random.IntN(8) {
				case 0, 1:
					s.trim(work)
				case 2:
					if len(snapshots) > 0 {
						s.close()
						s = must(s.restore(snapshots[random.IntN(len(snapshots))]))
					}
				default:
					snapshots = append(snapshots[max(0, len(snapshots)-3):], s.capture(random.IntN(5) > 0, work))
					child := must(s.restore(snapshots[len(snapshots)-1]))
					child.checkAll()
					child.close()
				}
				s.checkAll()
			}
		})
	}
}

func TestWritersRaceACapture(t *testing.T) {
	s := filledSandbox(t)
	for round := range uint64(10) {
		var writers sync.WaitGroup
		saved := s.capture(true, func() {
			writers.Wait()
			for i := range uint64(4) { // Neighbouring pages, so that they share blocks.
				writers.Go(func() {
					random := rand.New(rand.NewPCG(round, i))
					for range 20 {
						s.write((random.Uint64N(fileSize/pageSize/4)*4+i)*pageSize, randomBytes(random, pageSize))
					}
				})
			}
		})
		writers.Wait()
		must(s.restore(saved)).checkAll()
		s.trim(func() {})
		s.checkAll()
	}
}

func filledSandbox(t *testing.T) *sandbox {
	s, data := newSandbox(t, t.TempDir()), make([]byte, fileSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	s.write(0, data)
	return s
}

func (s *sandbox) blocksIn(name string) int {
	return int(must(os.Stat(filepath.Join(s.dir, name))).Size() / (blockSize + slotSize))
}

func (s *sandbox) backingBytes() int64 {
	var stat unix.Stat_t
	check(s, unix.Fstat(int(s.backing.Fd()), &stat))
	return stat.Blocks * 512
}

func TestACaptureWritesOnlyWhatChanged(t *testing.T) {
	s := filledSandbox(t)
	first := s.capture(true, func() {})
	if s.trim(func() {}); s.backingBytes() > pageSize || s.table.SharedBytes() != fileSize {
		t.Errorf("the source keeps %d bytes, and shares %d", s.backingBytes(), s.table.SharedBytes())
	}
	if unchanged := s.capture(true, func() {}); !slices.Equal(unchanged.layers, first.layers) {
		t.Errorf("with no change, the layers went from %q to %q", first.layers, unchanged.layers)
	}
	s.write(0, slices.Clone(s.want[:3*regionSize]))
	s.write(blockSize+1, []byte{^s.want[blockSize+1]})
	second := s.capture(true, func() {})
	if len(second.layers) != 2 || s.blocksIn(second.layers[1]) != 1 {
		t.Errorf("a change of one byte gave the layers %q", second.layers)
	}
	child := must(s.restore(second))
	if child.checkAll(); child.backingBytes() != 0 {
		t.Errorf("a restore that has only read takes %d bytes", child.backingBytes())
	}
}

func TestDepthAndWasteStayBounded(t *testing.T) {
	s, random := filledSandbox(t), rand.New(rand.NewPCG(1, 0))
	for range 300 {
		s.write(random.Uint64N(fileSize-8), fmt.Appendf(nil, "%08x", random.Uint32()))
		saved, blocks := s.capture(true, func() {}), 0
		for _, name := range saved.layers {
			blocks += s.blocksIn(name)
		}
		if len(saved.layers) > maxLayers || blocks > 3*fileSize/blockSize || len(s.stack.Names()) > 2*maxLayers {
			t.Fatalf("a snapshot has %d layers of %d blocks, and its source %d", len(saved.layers), blocks, len(s.stack.Names()))
		}
	}
	must(s.restore(s.capture(true, func() {}))).checkAll()
}

func TestChooseMerge(t *testing.T) {
	many := func(count, blocks int) []layerSize {
		return slices.Repeat([]layerSize{{total: blocks, used: blocks}}, count)
	}
	for name, tc := range map[string]struct {
		layers []layerSize
		want   int
	}{
		"few":                          {many(maxLayers-1, 1), 0},
		"one that is mostly unused":    {append(many(3, 1), layerSize{total: 900, used: 300}), 1},
		"one that is half used":        {append(many(3, 1), layerSize{total: 900, used: 450}), 0},
		"the small ones":               {append(many(2, 900), many(maxLayers-2, 3)...), maxLayers - 2},
		"two at least":                 {append(many(1, 1), many(maxLayers-1, 900)...), 2},
		"as many as there is room for": {many(maxLayers, 300), 3},
		"none without room":            {[]layerSize{{total: 9000, used: 1001}}, 0},
	} {
		if got := len(chooseMerge(tc.layers, 1000)); got != tc.want {
			t.Errorf("%s: merged %d layers, want %d", name, got, tc.want)
		}
	}
}

func TestALayersNameHasTheChecksumOfItsFile(t *testing.T) {
	s := filledSandbox(t)
	s.free(Range{pageSize, 15 * pageSize})
	name := s.capture(true, func() {}).layers[0]
	if sum := crc32.Checksum(must(os.ReadFile(filepath.Join(s.dir, name))), castagnoli); !strings.HasSuffix(name, fmt.Sprintf("-%08x.layer", sum)) {
		t.Errorf("layer %s has the checksum %08x", name, sum)
	}
}

func (s *sandbox) damage(name string, offset int64) {
	file, one := must(os.OpenFile(filepath.Join(s.dir, name), os.O_RDWR, 0)), []byte{0}
	must(file.ReadAt(one, offset))
	must(file.WriteAt([]byte{^one[0]}, offset))
	check(s, file.Close())
}

func TestDamageIsNamed(t *testing.T) {
	for what, use := range map[string]func(*sandbox, string) error{
		"read":  func(s *sandbox, _ string) error { _, err := s.read(Range{0, fileSize}); return err },
		"write": func(s *sandbox, _ string) error { return s.table.PrepareWrite(Range{fileStart, fileStart + fileSize}) },
		"map": func(s *sandbox, _ string) error {
			return s.table.Map(new(AddressSpace), 0, Range{fileStart, fileStart + fileSize}, false, func(Piece) error { return nil })
		},
		"evacuate": func(s *sandbox, name string) error { _, err := s.stack.Evacuate(name); return err },
	} {
		s := filledSandbox(t)
		saved := s.capture(true, func() {})
		s.damage(saved.layers[0], 3*blockSize+5)
		if damage, ok := errors.AsType[*DamageError](use(must(s.restore(saved)), saved.layers[0])); !ok || damage.Layer != saved.layers[0] {
			t.Errorf("%s: got %v", what, damage)
		}
	}
	s := filledSandbox(t)
	saved := s.capture(true, func() {})
	s.damage(saved.layers[0], fileSize+2)
	if _, err := s.restore(saved); err == nil || !strings.Contains(err.Error(), saved.layers[0]) {
		t.Errorf("damaged checksums: got %v", err)
	}
	saved.index[9]++
	if _, err := s.restore(saved); err == nil || !strings.Contains(err.Error(), IndexFile) {
		t.Errorf("a damaged index: got %v", err)
	}
}

func TestASandboxSurvivesDamageToWhatItDoesNotNeed(t *testing.T) {
	s := filledSandbox(t)
	name := s.capture(true, func() {}).layers[0]
	s.trim(func() {})
	s.write(3*blockSize, []byte("changed"))
	s.damage(name, 3*blockSize+5)
	must(s.stack.Evacuate(name))
	if saved := s.capture(true, func() {}); slices.Contains(saved.layers, name) {
		t.Error("the next snapshot has the damaged layer")
	} else {
		must(s.restore(saved)).checkAll()
	}
}

func TestACaptureThatFailsCostsItsSourceNothing(t *testing.T) {
	s := filledSandbox(t)
	full := must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer full.Close()
	c := must(s.stack.Begin(int(full.Fd()), Options{}))
	c.Freeze("memory", s.table)
	s.write(5, []byte("during"))
	if _, _, err := c.Finish(new(bytes.Buffer)); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("got %v, want ENOSPC", err)
	}
	c.Abort()
	s.trim(func() {})
	s.checkAll()
	must(s.restore(s.capture(true, func() {}))).checkAll()
}

func TestTooManyPiecesStartAfreshAndCoarse(t *testing.T) {
	s := filledSandbox(t)
	s.capture(true, func() {})
	s.trim(func() {})
	s.write(blockSize, []byte("fragment"))
	p := s.processes[0]
	s.touch(p, fileStart+3*regionSize, false)
	for addr := range uint64(maxPieces) {
		p.pieces[addr] = struct{}{}
	}
	s.touch(p, fileStart+4*regionSize, false)
	if _, kept := p.pages[p.base+fileStart+3*regionSize]; kept {
		t.Error("the earlier pieces are still mapped")
	}
	if !s.touch(p, fileStart, false).Writable || s.touch(p, fileStart+regionSize, false).Writable {
		t.Error("only the fragmented region should have been copied")
	}
	s.checkAll()
}

func TestPiecesThatComeAgainCountOnce(t *testing.T) {
	s := filledSandbox(t)
	p := s.processes[0]
	for round := range 50 {
		s.write(blockSize, []byte{byte(round)})
		s.capture(true, func() {})
		s.trim(func() {})
		s.touch(p, fileStart+blockSize, false)
		s.touch(p, fileStart+blockSize, true)
	}
	if len(p.pieces) > 2 {
		t.Errorf("one block counts as %d pieces", len(p.pieces))
	}
}

func TestALayerWithOnlyZerosInUseIsClosed(t *testing.T) {
	s := filledSandbox(t)
	s.free(Range{pageSize, fileSize})
	s.write(0, []byte("the only page"))
	s.capture(true, func() {})
	s.trim(func() {})
	s.touch(s.processes[0], fileStart+pageSize, false)
	s.free(Range{0, pageSize})
	s.write(pageSize, []byte("was zeros"))
	if s.trim(func() {}); len(s.stack.Names()) > 0 {
		t.Errorf("it still has %q", s.stack.Names())
	}
	s.checkAll()
}

func TestAFullDisk(t *testing.T) {
	s := filledSandbox(t)
	name := s.capture(true, func() {}).layers[0]
	s.trim(func() {})
	full := must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer full.Close()
	s.table.backing.FD = int(full.Fd())
	if err := s.table.PrepareWrite(Range{fileStart, fileStart + 1}); err != unix.ENOSPC { //nolint:errorlint // gVisor does not unwrap it.
		t.Errorf("a write: got %v", err)
	}
	_, err := s.stack.Evacuate(name)
	if _, ok := errors.AsType[*DamageError](err); !ok {
		t.Errorf("giving up a damaged layer: got %v", err)
	}
}
