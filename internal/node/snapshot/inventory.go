package snapshot

import (
	"cmp"
	"maps"
	"slices"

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
		if f := e.ready(); f != nil {
			id := cmp.Or(e.object.Spec.Source.SnapshotUID, e.object.UID)
			all = append(all, space.Holding{ID: string(id), Namespace: e.object.Namespace, Bytes: f.sizeBytes()})
		}
	}
	return all
}

func (k *Keeper) entries() []*entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.byUID))
}
