package layer

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/storage/space"
)

const (
	// sweepInterval is how long a layer may outlast its last user, and a write to one go unnoticed.
	sweepInterval = time.Second
	// layersPerInterval slows the sweep of a node that has more, so that it does not take a core.
	layersPerInterval = 4000

	// rereadAfter is how long the filesystem is trusted that a layer has not changed.
	rereadAfter = time.Hour
)

// Store finds a node's layers by their names, so that each is fetched and counted once. It has a link
// of its own to each, in a directory for its namespace, since no layer may pass between tenants.
type Store struct {
	dir string

	// mu is held while a link is made or removed.
	mu     sync.Mutex
	layers map[key]*entry

	// foundDamage is set until Run has told of it.
	foundDamage atomic.Bool
}

type key struct{ namespace, name string }

type entry struct {
	bytes atomic.Int64

	reading sync.Mutex
	// readAt is when this daemon last wrote or read all of it.
	readAt time.Time
}

// Open returns the store in dir, which must be on the filesystem of the snapshots and the Pods.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, layers: map[key]*entry{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	namespaces, err := os.ReadDir(dir)
	for _, namespace := range namespaces {
		names, listErr := List(filepath.Join(dir, namespace.Name()))
		for _, name := range names {
			s.layers[key{namespace.Name(), name}] = &entry{}
		}
		err = errors.Join(err, listErr)
	}
	return s, err
}

func (s *Store) path(k key) string { return filepath.Join(s.dir, k.namespace, k.name) }

// Add makes the layer at path known, if it is not yet. fresh says that it has just been written.
func (s *Store) Add(namespace, path string, fresh bool) error {
	k := key{namespace, filepath.Base(path)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layers[k] != nil {
		return nil
	}
	var stat unix.Stat_t
	if err := errors.Join(os.MkdirAll(filepath.Dir(s.path(k)), 0o700), os.Link(path, s.path(k)), unix.Stat(path, &stat)); err != nil {
		return err
	}
	e := &entry{}
	if e.bytes.Store(stat.Blocks * 512); fresh {
		e.readAt = time.Now()
	}
	s.layers[k] = e
	return nil
}

// Link makes path a link to the layer of that name, and reports whether the store has it whole. It reads
// one from before this daemon, which may not have reached the disk when the power failed.
func (s *Store) Link(namespace, path string) bool {
	k := key{namespace, filepath.Base(path)}
	s.mu.Lock()
	linked := s.layers[k] != nil && os.Link(s.path(k), path) == nil
	s.mu.Unlock()
	if !linked {
		return false
	}
	file, err := os.Open(path)
	if err == nil {
		err = errors.Join(s.Recheck(namespace, file), file.Close())
	}
	if err != nil {
		_ = os.Remove(path) // Or the caller's own attempt to make it says why.
		s.discard(k)
	}
	return err == nil
}

// Recheck is Verify for a layer that is open. It also reads one that has been at rest, since a failing
// disk changes no time.
func (s *Store) Recheck(namespace string, file *os.File) error {
	s.mu.Lock()
	e := s.layers[key{namespace, filepath.Base(file.Name())}]
	s.mu.Unlock()
	if e == nil {
		return check(file)
	}
	e.reading.Lock()
	defer e.reading.Unlock()
	info, err := file.Stat()
	if err != nil || info.ModTime().Equal(sealedAt) && time.Since(e.readAt) < rereadAfter {
		return err
	}
	if err = check(file); err == nil {
		e.readAt = time.Now()
	}
	return err
}

// Run removes the layers that nothing else links to, until ctx ends. It also removes each that has
// been damaged, and then calls damaged for the sake of the sandboxes that have it.
func (s *Store) Run(ctx context.Context, damaged func(context.Context)) {
	for {
		if s.Sweep(ctx); s.foundDamage.Swap(false) {
			damaged(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepInterval * time.Duration(1+len(s.entries())/layersPerInterval)):
		}
	}
}

// Sweep is one pass of Run, for a caller that needs the room now.
func (s *Store) Sweep(ctx context.Context) {
	for k, e := range s.entries() {
		var stat unix.Stat_t
		unused := func() bool { return unix.Stat(s.path(k), &stat) != nil || stat.Nlink == 1 }
		if unused() {
			s.remove(k, unused)
			continue
		}
		if e.bytes.Store(stat.Blocks * 512); stat.Mtim.Nano() == sealedAt.UnixNano() {
			continue
		}
		if err := Verify(s.path(k)); errors.Is(err, ErrDamaged) {
			log.FromContext(ctx).Error(err, "Checking a layer", "namespace", k.namespace)
			s.discard(k)
		}
	}
}

// discard makes way for a good copy of a damaged layer.
func (s *Store) discard(k key) {
	s.remove(k, func() bool { return true })
	s.foundDamage.Store(true)
}

// remove asks still once no link can be made.
func (s *Store) remove(k key, still func() bool) {
	// Freeing a large file takes long, and happens only when this is closed.
	if file, err := os.Open(s.path(k)); err == nil {
		defer file.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !still() {
		return
	}
	if err := os.Remove(s.path(k)); err == nil || errors.Is(err, os.ErrNotExist) {
		delete(s.layers, k)
		_ = unix.Rmdir(filepath.Dir(s.path(k))) // It fails until the last one has gone.
	}
}

func (s *Store) entries() map[key]*entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.layers)
}

// Holdings lists what the layers take of the disk.
func (s *Store) Holdings() (all []space.Holding) {
	for k, e := range s.entries() {
		all = append(all, space.Holding{ID: k.namespace + "/" + k.name, Namespace: k.namespace, Bytes: e.bytes.Load()})
	}
	return all
}
