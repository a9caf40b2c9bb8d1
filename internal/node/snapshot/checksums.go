package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
)

const (
	// checksumsFile is apart from the manifest because its stamps change. A snapshot that lacks it
	// gets it in the background.
	checksumsFile = "checksums.json"

	// reverifyAfter is how long a restore takes the filesystem's word that a snapshot is unchanged.
	reverifyAfter = time.Hour

	bufferBytes = 256 << 10
)

// castagnoli is for CRC-32C, which finds damage as fast as memory can be read. Forgery is kept out
// by whom a snapshot is taken from.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksumOf(data []byte) uint32 { return crc32.Checksum(data, castagnoli()) }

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
	return stampFrom(&s), nil
}

func stampFrom(s *unix.Stat_t) stamp {
	return stamp{s.Size, s.Mtim.Nano(), s.Ctim.Nano(), uint64(s.Nlink)} //nolint:unconvert // Its type depends on the architecture.
}

// matches excuses the change time if links were added or removed, as the fork of a paused sandbox does.
func (was stamp) matches(now stamp) bool {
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

	identify sync.Once
	id       string // see identity

	mu sync.Mutex
	// checksums is empty until they are known, and stored says that they are on disk.
	checksums map[string]checksum
	stored    bool
	// trusted is when this daemon last wrote or read all of the files.
	trusted time.Time
}

// openFiles returns a snapshot that has been committed, if it is whole.
func openFiles(dir string) (*files, error) {
	f, err := readFiles(dir)
	if err != nil {
		return nil, err
	}
	return f, f.verify()
}

// readFiles is openFiles, but checks only the manifest.
func readFiles(dir string) (*files, error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, errAbsent
	} else if err != nil {
		return nil, err
	}
	f := &files{dir: dir}
	if f.manifest, err = parseManifest(text); err != nil {
		return nil, err
	}
	sums, err := os.ReadFile(filepath.Join(dir, checksumsFile))
	if f.stored = err == nil; f.stored {
		err = json.Unmarshal(sums, &f.checksums)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("its checksums are damaged: %w", err)
	}
	if known, ok := f.checksums[manifestFile]; ok && known.CRC != checksumOf(text) {
		return nil, altered(manifestFile, checksumOf(text), known.CRC)
	}
	return f, nil
}

var errAltered = errors.New("has been altered")

func altered(name string, got, want uint32) error {
	return fmt.Errorf("its file %s %w: its checksum is %08x and should be %08x", name, errAltered, got, want)
}

// verify checks that the files are all there and unaltered. It reads only those that were touched.
func (f *files) verify() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.check(false)
}

// verifyForRestore is verify for a restore. It reads everything in a snapshot that has been at rest, since a
// failing disk changes no stamp.
func (f *files) verifyForRestore() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	rested := time.Since(f.trusted) > reverifyAfter
	err := f.check(rested)
	if rested && err == nil {
		f.trusted = time.Now()
	}
	return err
}

// check needs f.mu.
func (f *files) check(readAll bool) error {
	for name, size := range f.Files {
		now, err := stampOf(filepath.Join(f.dir, name))
		if err != nil {
			return err
		}
		if now.Size != size {
			return fmt.Errorf("its file %s has %d bytes and should have %d", name, now.Size, size)
		}
		known, ok := f.checksums[name]
		if !ok || !readAll && known.Stamp.matches(now) {
			continue
		}
		found, err := f.measure(name)
		if err != nil {
			return err
		}
		if found.CRC != known.CRC {
			err = altered(name, found.CRC, known.CRC)
			found = checksum{CRC: known.CRC} // With no stamp, whoever looks next reads it too.
		}
		if found != known {
			f.checksums[name] = found
			_ = f.saveChecksums() // A full disk costs only the reading again.
		}
		if err != nil {
			return err
		}
	}
	return f.verifyLayers()
}

// storeChecksums puts the checksums on disk, and holds up no restore while it computes those that are unknown.
func (f *files) storeChecksums() error {
	known := f.known()
	for name := range f.Files {
		if _, ok := known[name]; ok {
			continue
		}
		found, err := f.measure(name)
		if err != nil {
			return err
		}
		f.setChecksum(name, found)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stored {
		return nil
	}
	err := f.saveChecksums()
	f.stored = err == nil
	return err
}

func (f *files) setChecksum(name string, c checksum) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.checksums == nil {
		f.checksums = map[string]checksum{}
	}
	f.checksums[name], f.stored = c, false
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
	sum := crc32.New(castagnoli())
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
	if err := errors.Join(os.WriteFile(partial, text, 0o600), fsutil.Sync(partial)); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(f.dir, checksumsFile))
}
