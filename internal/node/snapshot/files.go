package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/fsutil"
	"paddock.dev/paddock/internal/node/layer"
)

const (
	// format is the newest version of a snapshot's directory. One without layers still has the first.
	format = 2

	// kernelGrowth is about how many times larger a kernel's state is in memory than in its file.
	kernelGrowth = 8

	// manifestFile appears last, so a directory without it is a capture that never finished.
	manifestFile = "manifest.json"

	partialSuffix = ".partial"
)

var (
	errAbsent = errors.New("its files are missing from this node")
	errNewer  = errors.New("a newer Paddock wrote it")
)

// Contents is what a restore needs besides the checkpoint.
type Contents struct {
	// Build is the build of gVisor and the agent that took the snapshot.
	Build string `json:"build"`
	// Containers are in the order that they were started.
	Containers []paddock.SnapshotContainer `json:"containers"`
	// MemoryBytes is about what a restored sandbox takes of its node's memory once it has written to all of
	// its own, or 0 if that is not known.
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// FilesOnly is true if there is no memory.
	FilesOnly bool `json:"filesOnly,omitempty"`
	// Configuration is a hash of how the containers' commands were started, or "" if that is not known.
	Configuration string `json:"configuration,omitempty"`
}

type manifest struct {
	Format int `json:"format"`
	Contents
	CapturedAt time.Time `json:"capturedAt"`
	// Files holds the size of each file of the checkpoint.
	Files map[string]int64 `json:"files"`
	// Layers does so for its layers, which other snapshots and sandboxes may have too.
	Layers map[string]int64 `json:"layers,omitempty"`
	// Checkpoint is set in a checkpoint, and in a snapshot that was made of one.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
}

func (m *manifest) sizeBytes() int64 { return sum(m.Files) + sum(m.Layers) }

// moment is the time to report for a return to a checkpoint. The start of a Pod that recovered has an older state.
func (m *manifest) moment() time.Time {
	if m.Checkpoint.StartedFrom == paddock.PurposeRecovery {
		return m.CapturedAt
	}
	return m.Checkpoint.Time
}

func sum(sizes map[string]int64) (total int64) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// allNames has both the files and the layers.
func (m *manifest) allNames() []string { return append(m.names(), m.layerNames()...) }

// describe makes the manifest of the checkpoint that has just been written to dir.
func describe(dir string, contents Contents, capturedAt time.Time) (*manifest, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	m := &manifest{Format: 1, Contents: contents, CapturedAt: capturedAt, Files: map[string]int64{}, Layers: map[string]int64{}}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if layer.IsName(entry.Name()) {
			m.Layers[entry.Name()] = info.Size()
		} else {
			m.Files[entry.Name()] = info.Size()
		}
	}
	if m.FilesOnly {
		m.Format, m.MemoryBytes = format, 0
	} else if len(m.Layers) > 0 {
		m.Format, m.MemoryBytes = format, m.MemoryBytes+kernelGrowth*sum(m.Files)
	}
	return m, nil
}

// commit makes the snapshot durable. Its checksums are computed while the disk is at work.
func (f *files) commit() error {
	text, err := json.Marshal(f.manifest)
	if err != nil {
		return err
	}
	partial := filepath.Join(f.dir, manifestFile+partialSuffix)
	if err := os.WriteFile(partial, text, 0o600); err != nil {
		return err
	}
	f.setChecksum(manifestFile, checksum{CRC: checksumOf(text)})
	// Together, the syncs share a commit of the filesystem's journal.
	var syncs errgroup.Group
	for _, name := range f.allNames() {
		syncs.Go(func() error { return fsutil.Sync(filepath.Join(f.dir, name)) })
	}
	syncs.Go(func() error { return fsutil.Sync(partial) })
	syncs.Go(func() error { return fsutil.Sync(filepath.Dir(f.dir)) })
	syncs.Go(f.storeChecksums)
	if err := syncs.Wait(); err != nil {
		return err
	}
	return fsutil.Rename(partial, filepath.Join(f.dir, manifestFile))
}

// parseManifest looks at the format first, since a newer one may differ in all else.
func parseManifest(text []byte) (*manifest, error) {
	var head struct{ Format int }
	if json.Unmarshal(text, &head) == nil && head.Format > format {
		return nil, fmt.Errorf("%w: it has format %d, and this release reads format %d", errNewer, head.Format, format)
	}
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, fmt.Errorf("its manifest is damaged: %w", err)
	}
	if m.Format < 1 || len(m.Files) == 0 {
		return nil, errors.New("its manifest is damaged: it lacks a format or files")
	}
	return &m, nil
}

// link copies a snapshot at no cost in space: its files never change.
func (m *manifest) link(from, to string) (err error) {
	for _, name := range m.allNames() {
		err = errors.Join(err, os.Link(filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

// copyTo returns a copy of a snapshot in an empty directory. It has yet to be committed.
func (f *files) copyTo(dir string) (*files, error) {
	sums := f.known()
	delete(sums, manifestFile)
	return &files{manifest: new(*f.manifest), dir: dir, checksums: sums, trusted: time.Now()}, f.link(f.dir, dir)
}
