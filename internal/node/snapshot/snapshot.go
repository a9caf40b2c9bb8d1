package snapshot

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Snapshot is a snapshot that can be restored.
type Snapshot struct {
	Contents
	// Dir holds the checkpoint.
	Dir     string
	Purpose paddock.SnapshotPurpose
	// Confinement is that of the source, or nil if there is no record of it.
	Confinement *agentsv1.Confinement

	files *files
	// held are the files that the sandbox reads, even once a good copy has taken their place in Dir.
	held map[string]*os.File
}

func (f *files) open(purpose paddock.SnapshotPurpose) (*Snapshot, error) {
	s := &Snapshot{Contents: f.Contents, Dir: f.dir, Purpose: purpose, files: f, held: map[string]*os.File{}}
	for name := range f.Files {
		file, err := os.Open(filepath.Join(f.dir, name))
		if err != nil {
			s.Close()
			return nil, err
		}
		s.held[name] = file
	}
	return s, nil
}

// Close lets go of the files, whose space a deletion does not free until then.
func (s *Snapshot) Close() {
	for _, file := range s.held {
		_ = file.Close()
	}
}

// Recheck fails if the files have been altered since Open. A sandbox loads its pages after it has
// started, so it is known to have the right ones only if this passes afterwards.
func (s *Snapshot) Recheck() error {
	checksums := s.files.known()
	for name, file := range s.held {
		var now, inDir unix.Stat_t
		if err := unix.Fstat(int(file.Fd()), &now); err != nil {
			return fmt.Errorf("its file %s: %w", name, err)
		}
		if size := s.files.Files[name]; now.Size != size {
			return fmt.Errorf("its file %s %w: it has %d bytes and should have %d", name, errAltered, now.Size, size)
		}
		// A stamp excuses the change that a removal makes, and with it any other.
		inPlace := unix.Stat(file.Name(), &inDir) == nil && inDir.Ino == now.Ino
		known, ok := checksums[name]
		if !ok || inPlace && known.Stamp.vouchesFor(stampFrom(&now)) {
			continue
		}
		found, err := copyChecked(io.Discard, io.NewSectionReader(file, 0, now.Size))
		if err != nil {
			return err
		}
		if found != known.CRC {
			return altered(name, found, known.CRC)
		}
	}
	return nil
}
