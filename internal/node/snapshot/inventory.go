package snapshot

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/storage/space"
)

// Contents lists what the snapshots need, so that it is kept from clean-up. One that is being
// captured needs what its source does.
func (k *Keeper) Contents() (all []Contents) {
	for _, e := range k.entries() {
		all = append(all, e.contents())
	}
	return all
}

// UnlessFetching runs a clean-up of builds, but not during a fetch, whose build Contents may not know.
func (k *Keeper) UnlessFetching(clean func() error) error {
	if !k.fetches.TryLock() {
		return nil
	}
	defer k.fetches.Unlock()
	return clean()
}

// Holdings lists what the snapshots take of the disk. A copy shares the files of its original.
func (k *Keeper) Holdings() (all []space.Holding) {
	for _, e := range k.entries() {
		if f := e.ready(); f != nil && !e.discarded.Load() {
			all = append(all, space.Holding{ID: f.identity(), Namespace: e.object.Namespace, Bytes: f.sizeBytes()})
		}
	}
	return all
}

// identity is the same for all snapshots that share their files, whichever of them still exist.
func (f *files) identity() string {
	f.identify.Do(func() {
		f.id = f.dir
		var first unix.Stat_t
		if names := slices.Sorted(maps.Keys(f.Files)); len(names) > 0 && unix.Stat(filepath.Join(f.dir, names[0]), &first) == nil {
			f.id = fmt.Sprintf("inode %d:%d", first.Dev, first.Ino)
		}
	})
	return f.id
}

func (k *Keeper) entries() []*entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.byUID))
}
