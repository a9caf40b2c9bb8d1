package image

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"paddock.dev/paddock/internal/fsutil"
)

const (
	namesFile     = "names.json"
	formatVersion = 1
)

// A record says what a name stands for, and who may use it without asking the registry.
type record struct {
	ID        string `json:"id"`
	Reference string `json:"reference"`
	Imported  bool   `json:"imported,omitempty"`
	// Public is set once the registry has served the image without credentials.
	Public bool `json:"public,omitempty"`
	// Namespaces are those whose credentials the registry has accepted.
	Namespaces []string `json:"namespaces,omitempty"`
}

func (r record) allows(namespace string) bool {
	return r.Imported || r.Public || slices.Contains(r.Namespaces, namespace)
}

// merge returns what a name stands for once next is learnt. Access is proved for one image, so it
// does not follow a tag that moves.
func merge(old, next record) record {
	switch {
	case old.Imported && !next.Imported:
		return old
	case next.Imported, old.ID != next.ID:
		return next
	}
	next.Public = next.Public || old.Public
	next.Namespaces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Namespaces, next.Namespaces))))
	return next
}

type nameTable struct {
	Version int               `json:"version"`
	Names   map[string]record `json:"names"`
}

func readNames(path string) (map[string]record, error) {
	table := nameTable{Names: map[string]record{}}
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return table.Names, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(raw, &table); err != nil {
		return nil, fmt.Errorf("reading %s: %w", namesFile, err)
	}
	if table.Version != formatVersion {
		return nil, fmt.Errorf("its format is version %d, and this Paddock reads version %d", table.Version, formatVersion)
	}
	return table.Names, nil
}

// remember durably files a published image under names.
func (s *Store) remember(r record, names ...string) (*Image, error) {
	s.mu.Lock()
	if s.images[r.ID] == nil {
		s.mu.Unlock()
		return nil, errors.New("collected before it could be used")
	}
	for _, name := range names {
		s.names[name] = merge(s.names[name], r)
	}
	img := s.use(r)
	s.mu.Unlock()
	return img, s.saveNames()
}

func (s *Store) saveNames() error {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	s.mu.Lock()
	raw, err := json.Marshal(nameTable{Version: formatVersion, Names: s.names})
	s.mu.Unlock()
	if err != nil || bytes.Equal(raw, s.saved) {
		return err
	}
	if err := fsutil.WriteFile(s.path(namesFile), raw); err != nil {
		return err
	}
	s.saved = raw
	return nil
}
