package image

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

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
		if err := flush(s.path(imagesDir), unix.Fsync); err != nil {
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
