package image

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Collect removes the images that keep does not want and that Ensure, Import and Get have not
// returned for unusedFor, counted from Open at the earliest. It never removes an imported image
// that still has its name. keep is called with no lock held.
func (s *Store) Collect(keep func(id string) bool, unusedFor time.Duration) error {
	cutoff := time.Now().Add(-unusedFor)
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.images))
	s.mu.Unlock()

	trash, err := s.scratch()
	if err != nil {
		return fmt.Errorf("collecting images: %w", err)
	}
	retireErr := s.retire(slices.DeleteFunc(ids, keep), cutoff, trash)
	// The moves must be durable first, or a crash could bring back an image with files missing.
	if err := flush(s.path(imagesDir), unix.Fsync); err != nil {
		return fmt.Errorf("collecting images: %w", err)
	}
	if err := errors.Join(retireErr, os.RemoveAll(trash), s.saveNames()); err != nil {
		return fmt.Errorf("collecting images: %w", err)
	}
	return nil
}

// retire moves into trash those of ids that are not imported and were last used before cutoff.
func (s *Store) retire(ids []string, cutoff time.Time, trash string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	imported := map[string]bool{}
	for _, r := range s.names {
		imported[r.ID] = imported[r.ID] || r.Imported
	}
	defer s.forgetDanglingNames()
	for _, id := range ids {
		if e := s.images[id]; e == nil || imported[id] || e.used.After(cutoff) {
			continue
		}
		if err := os.Rename(s.imageDir(id), filepath.Join(trash, id)); err != nil {
			return err
		}
		delete(s.images, id)
	}
	return nil
}

// forgetDanglingNames drops the names of images that are gone. The caller holds mu.
func (s *Store) forgetDanglingNames() {
	maps.DeleteFunc(s.names, func(_ string, r record) bool { return s.images[r.ID] == nil })
}
