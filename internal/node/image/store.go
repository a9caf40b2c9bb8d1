package image

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
)

const (
	imagesDir  = "images" // one directory for each image, named by its ID, complete or absent
	scratchDir = "tmp"    // whatever is half-made or half-removed
	rootfsDir  = "rootfs"
	configFile = "config.json"
)

// Store holds images on disk. One process at a time may use its directory.
type Store struct {
	dir       string
	limits    budget
	pulls     flights
	unpacking keyedLock

	saveMu sync.Mutex // taken before mu, so that lookups never wait for the disk
	saved  []byte

	mu     sync.Mutex
	images map[string]*entry // by ID
	names  map[string]record // by normalised name; each has its image in images
}

type entry struct {
	Image
	used time.Time
}

// Open returns the store in dir, making it if need be and discarding what a crash left unfinished.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, limits: defaultLimits, images: map[string]*entry{}}
	if err := s.load(); err != nil {
		return nil, fmt.Errorf("opening image store %s: %w", dir, err)
	}
	return s, nil
}

func (s *Store) load() (err error) {
	if s.names, err = readNames(s.path(namesFile)); err != nil {
		return err
	}
	err = errors.Join(
		os.MkdirAll(s.path(imagesDir), 0o700),
		os.Chmod(s.dir, 0o700), // images hold setuid programs that host users must not reach
		os.RemoveAll(s.path(scratchDir)),
		os.Mkdir(s.path(scratchDir), 0o700),
	)
	if err != nil {
		return err
	}
	dirs, err := os.ReadDir(s.path(imagesDir))
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		raw, err := os.ReadFile(s.path(imagesDir, dir.Name(), configFile))
		if err != nil {
			return err
		}
		cfg, err := parseConfig(raw)
		if err != nil {
			return fmt.Errorf("image %s: %w", dir.Name(), err)
		}
		info, err := dir.Info()
		if err != nil {
			return err
		}
		s.add(cfg, info.ModTime())
	}
	s.forgetDanglingNames()
	// What says nothing new is not written, so a node can start on a full disk.
	s.saved, _ = os.ReadFile(s.path(namesFile))
	return nil
}

// Get returns the image with an ID, whoever pulled it, and counts as a use of it.
func (s *Store) Get(id string) (*Image, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.images[id] == nil {
		return nil, fmt.Errorf("image %s: %w on this node", id, ErrNotFound)
	}
	return s.use(record{ID: id}), nil
}

// use returns the image of r and notes the time. The caller holds mu.
func (s *Store) use(r record) *Image {
	e := s.images[r.ID]
	e.used = time.Now()
	img := e.Image
	img.Reference = r.Reference
	return &img
}

// add makes a published image known. The caller holds mu.
func (s *Store) add(cfg *config, used time.Time) {
	id := cfg.id.String()
	img := Image{ID: id, Rootfs: filepath.Join(s.imageDir(id), rootfsDir), Config: cfg.Config}
	s.images[id] = &entry{Image: img, used: used}
}

// publish moves a finished image into place, unless an equal one got there first.
func (s *Store) publish(cfg *config, staged string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := cfg.id.String()
	if s.images[id] == nil {
		if err := os.Rename(staged, s.imageDir(id)); err != nil {
			return err
		}
	}
	s.add(cfg, time.Now())
	return nil
}

func (s *Store) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

func (s *Store) imageDir(id string) string {
	return s.path(imagesDir, strings.TrimPrefix(id, "sha256:"))
}

// scratch returns a new directory that the caller removes, or else the next Open does.
func (s *Store) scratch() (string, error) {
	return os.MkdirTemp(s.path(scratchDir), "")
}

// syncFilesystem makes all of the filesystem that holds path durable.
func syncFilesystem(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
}

// Collect removes the images that keep has not wanted, and Ensure, Import and Get have not returned,
// for unusedFor. It never removes an imported image that still has its name, and it needs no room
// on the disk. keep is called with no lock held.
func (s *Store) Collect(keep func(id string) bool, unusedFor time.Duration) error {
	cutoff := time.Now().Add(-unusedFor)
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.images))
	s.mu.Unlock()

	trash, err := s.retire(slices.DeleteFunc(ids, keep), cutoff)
	if len(trash) > 0 {
		// The moves must be durable first, or a crash could bring back an image with files missing.
		if err := fsutil.Sync(s.path(imagesDir)); err != nil {
			return fmt.Errorf("collecting images: %w", err)
		}
		for _, dir := range trash {
			err = errors.Join(err, os.RemoveAll(dir))
		}
		err = errors.Join(err, s.saveNames())
	}
	if err != nil {
		return fmt.Errorf("collecting images: %w", err)
	}
	return nil
}

// retire moves aside those of unwanted that are not imported and were last used before cutoff. Of
// the others it notes the last use on disk, so that restarts do not keep an image for ever.
func (s *Store) retire(unwanted []string, cutoff time.Time) (trash []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	imported := map[string]bool{}
	for _, r := range s.names {
		imported[r.ID] = imported[r.ID] || r.Imported
	}
	defer s.forgetDanglingNames()
	for id, e := range s.images {
		if !slices.Contains(unwanted, id) {
			e.used = time.Now()
		} else if !imported[id] && !e.used.After(cutoff) {
			aside := s.path(scratchDir, "collected-"+rand.Text())
			if err := os.Rename(s.imageDir(id), aside); err != nil {
				return trash, err
			}
			trash = append(trash, aside)
			delete(s.images, id)
			continue
		}
		err = errors.Join(err, os.Chtimes(s.imageDir(id), time.Time{}, e.used))
	}
	return trash, err
}

// forgetDanglingNames drops the names of images that are gone. The caller holds mu.
func (s *Store) forgetDanglingNames() {
	maps.DeleteFunc(s.names, func(_ string, r record) bool { return s.images[r.ID] == nil })
}
