package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// arrivalGrace is how long a snapshot's event may trail its Pod's before the API server is asked.
const arrivalGrace = 250 * time.Millisecond

// Open returns a snapshot for a Pod of this node. It waits for one that is being captured or
// fetched, or that the server has yet to assign to the node. The caller closes it.
func (k *Keeper) Open(ctx context.Context, name types.NamespacedName) (*Snapshot, error) {
	e, err := k.lookUp(ctx, name, func(*entry) bool { return true })
	if err != nil {
		return nil, err
	}
	f, err := k.awaitFiles(ctx, e)
	if err != nil {
		return nil, err
	}
	s, err := f.open(e.object.Spec.Purpose)
	if err == nil {
		s.UID, s.Confinement = e.object.UID, e.object.Confinement()
		// A sandbox checks each block that it uses. To read the rest helps only if a good copy can be had.
		if k.Bucket != nil || len(holders(e.object, k.Node)) > 0 {
			s.recheckLayer = func(file *os.File) error { return k.Layers.Recheck(name.Namespace, file) }
		}
	}
	return s, err
}

func (k *Keeper) lookUp(ctx context.Context, name types.NamespacedName, wanted func(*entry) bool) (*entry, error) {
	recheck := time.NewTicker(arrivalGrace)
	defer recheck.Stop()
	for {
		k.mu.Lock()
		e, arrival := k.byName[name], k.arrival
		k.mu.Unlock()
		if e != nil && wanted(e) {
			return e, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-arrival:
		case <-recheck.C:
			if err := k.checkAvailable(ctx, name); err != nil {
				return nil, err
			}
		}
	}
}

// awaitFiles returns a snapshot's files. If they could not be fetched or have been damaged, it has one
// more try made, since a Pod should not fail on the word of an attempt that ended long ago.
func (k *Keeper) awaitFiles(ctx context.Context, e *entry) (*files, error) {
	f, err := e.await(ctx)
	captureFailed := isClosed(e.written) && e.err != nil && !isClosed(e.fetching)
	if err == nil || ctx.Err() != nil || captureFailed {
		return f, err
	}
	return k.retry(e).await(ctx)
}

// checkAvailable returns nil if the snapshot may yet come to this node.
func (k *Keeper) checkAvailable(ctx context.Context, name types.NamespacedName) error {
	var object paddock.SandboxSnapshot
	switch err := k.Client.Get(ctx, name, &object); {
	case apierrors.IsNotFound(err):
		return errors.New("it does not exist")
	case object.Failed():
		return errors.New(object.Outcome().Message)
	}
	return nil
}

// Snapshot is a snapshot that can be restored.
type Snapshot struct {
	Contents
	// Dir holds the checkpoint.
	Dir     string
	UID     types.UID
	Purpose paddock.SnapshotPurpose
	// Checkpoint is nil unless it is a checkpoint, or was made of one.
	Checkpoint *Checkpoint
	// Confinement is that of the source, or nil if there is no record of it.
	Confinement *agentsv1.Confinement

	files *files
	// held are the files that the sandbox reads, even once a good copy has taken their place in Dir.
	held         map[string]*os.File
	recheckLayer func(*os.File) error
	release      func() // may be nil
}

func (f *files) open(purpose paddock.SnapshotPurpose) (*Snapshot, error) {
	s := &Snapshot{Contents: f.Contents, Dir: f.dir, Purpose: purpose, Checkpoint: f.Checkpoint, files: f, held: map[string]*os.File{}}
	s.recheckLayer = func(*os.File) error { return nil }
	for _, name := range f.allNames() {
		file, err := os.Open(filepath.Join(f.dir, name))
		if err != nil {
			s.Close()
			return nil, err
		}
		s.held[name] = file
	}
	return s, nil
}

// Moment is the time that a sandbox goes back to by starting from this checkpoint.
func (s *Snapshot) Moment() time.Time { return s.files.moment() }

// Close lets go of the files, whose space a deletion does not free until then.
func (s *Snapshot) Close() {
	for _, file := range s.held {
		_ = file.Close()
	}
	if s.release != nil {
		s.release()
	}
}

// Recheck fails if the files have been altered since Open. A sandbox loads its pages after it has
// started, so it is known to have the right ones only if this passes afterwards.
func (s *Snapshot) Recheck() error {
	checksums := s.files.known()
	for name, file := range s.held {
		if _, isLayer := s.files.Layers[name]; isLayer {
			if err := s.recheckLayer(file); err != nil {
				return err
			}
			continue
		}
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
		if !ok || inPlace && known.Stamp.matches(stampFrom(&now)) {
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
