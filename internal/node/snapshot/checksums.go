package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/durable"
)

const (
	// checksumsFile is apart from the manifest because it is written later: nothing waits for it.
	checksumsFile = "checksums.json"

	bufferBytes = 256 << 10
)

// newChecksum returns CRC-32C, which finds damage as fast as memory can be read. Forgery is kept out
// by whom a snapshot is taken from.
func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func checksumOf(data []byte) uint32 {
	sum := newChecksum()
	sum.Write(data)
	return sum.Sum32()
}

// stamp is what the filesystem says of a file. While it stays the same, so do the file's contents.
type stamp struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Changed  int64  `json:"changed"`
	Links    uint64 `json:"links"`
}

func stampOf(path string) (stamp, error) {
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return stamp{}, fmt.Errorf("its file %s is missing: %w", filepath.Base(path), err)
	}
	return stamp{s.Size, s.Mtim.Nano(), s.Ctim.Nano(), uint64(s.Nlink)}, nil //nolint:unconvert // Its type depends on the architecture.
}

// vouchesFor excuses the change time if links were added or removed, as the fork of a paused sandbox does.
func (was stamp) vouchesFor(now stamp) bool {
	return was.Size == now.Size && was.Modified == now.Modified && (was.Changed == now.Changed || was.Links != now.Links)
}

// checksum is a file's CRC-32C, and its stamp when it was last seen to have it.
type checksum struct {
	CRC   uint32 `json:"crc32c"`
	Stamp stamp  `json:"stamp"`
}

// files is a snapshot's directory.
type files struct {
	*manifest
	dir string

	mu sync.Mutex
	// checksums is empty until they are known.
	checksums map[string]checksum
}

// openFiles returns a snapshot that has been committed, if it is whole.
func openFiles(dir string) (*files, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	f := &files{manifest: m, dir: dir}
	text, err := os.ReadFile(filepath.Join(dir, checksumsFile))
	if err == nil {
		err = json.Unmarshal(text, &f.checksums)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("its checksums are damaged: %w", err)
	}
	return f, f.verify()
}

// verify checks that the files are all there and unaltered. It reads only those that were touched.
func (f *files) verify() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, size := range f.Files {
		now, err := stampOf(filepath.Join(f.dir, name))
		if err != nil {
			return err
		}
		if now.Size != size {
			return fmt.Errorf("its file %s has %d bytes and should have %d", name, now.Size, size)
		}
		known, ok := f.checksums[name]
		if !ok || known.Stamp.vouchesFor(now) {
			continue
		}
		found, err := f.measure(name)
		if err != nil {
			return err
		}
		if found.CRC != known.CRC {
			return fmt.Errorf("its file %s has been altered: its checksum is %08x and should be %08x", name, found.CRC, known.CRC)
		}
		f.checksums[name] = found
		_ = f.saveChecksums() // A full disk costs only the reading again.
	}
	return nil
}

// seal puts the checksums on disk, and holds up no restore while it computes those that are unknown.
func (f *files) seal() error {
	if _, err := os.Stat(filepath.Join(f.dir, checksumsFile)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	checksums := map[string]checksum{}
	maps.Copy(checksums, f.known())
	for name := range f.Files {
		if _, known := checksums[name]; known {
			continue
		}
		var err error
		if checksums[name], err = f.measure(name); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checksums = checksums
	return f.saveChecksums()
}

func (f *files) known() map[string]checksum {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.checksums)
}

func (f *files) measure(name string) (c checksum, err error) {
	if c.Stamp, err = stampOf(filepath.Join(f.dir, name)); err != nil {
		return c, err
	}
	c.CRC, err = f.read(name, io.Discard)
	return c, err
}

// read copies a file to w and returns its checksum.
func (f *files) read(name string, w io.Writer) (uint32, error) {
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return copyChecked(w, file)
}

func copyChecked(w io.Writer, r io.Reader) (uint32, error) {
	sum := newChecksum()
	// The wrapper hides WriteTo, which would bring a smaller buffer of its own.
	_, err := io.CopyBuffer(io.MultiWriter(sum, w), struct{ io.Reader }{r}, make([]byte, bufferBytes))
	return sum.Sum32(), err
}

// saveChecksums needs f.mu.
func (f *files) saveChecksums() error {
	text, err := json.Marshal(f.checksums)
	if err != nil {
		return err
	}
	partial := filepath.Join(f.dir, checksumsFile+partialSuffix)
	if err := errors.Join(os.WriteFile(partial, text, 0o600), durable.Sync(partial)); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(f.dir, checksumsFile))
}
