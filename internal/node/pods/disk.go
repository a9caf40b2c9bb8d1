package pods

import (
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/storage/space"
)

const (
	// fullDisk stands in for the snapshot that holds a sandbox frozen. A pause takes over from it,
	// and the next daemon thaws it, as it does for any snapshot that does not exist.
	fullDisk types.UID = "full-disk"

	reasonDiskPressure = "DiskPressure"
	stalledMessage     = "frozen, with nothing lost, because it kept writing when its namespace had its share of the node's disk; " +
		"it runs on once sandboxes, snapshots or claims are deleted or the disk has more room"
)

// knownStores are the files of one run of a Pod.
type knownStores struct {
	*gvisor.Stores
	run *run
}

func (r *run) stores() (*gvisor.Stores, error) {
	if known := r.w.stores.Load(); known != nil && known.run == r {
		return known.Stores, nil
	}
	stores, err := r.sandbox.Stores()
	if err == nil {
		r.w.stores.Store(&knownStores{stores, r})
	}
	return stores, err
}

// Holdings lists what the sandboxes have written, in themselves and in their claims.
func (m *Manager) Holdings() (all []space.Holding) {
	for _, s := range m.Sandboxes() {
		w := s.run.w
		if stores, err := s.run.stores(); err == nil { // Otherwise it is ending.
			all = append(all, space.Holding{ID: string(w.uid), Namespace: s.Pod.Namespace, Writer: w.uid, Bytes: stores.DiskBytes()})
		}
		w.mu.Lock()
		volumes := w.volumes
		w.mu.Unlock()
		if volumes != nil {
			all = append(all, volumes.Holdings()...)
		}
	}
	return all
}

// Stall freezes these Pods, and thaws the others that it has frozen. It waits for neither, and
// leaves a sandbox that is being captured to the next call.
func (m *Manager) Stall(pods map[types.UID]bool) {
	for _, s := range m.Sandboxes() {
		r, stall := s.run, pods[s.Pod.UID]
		r.w.mu.Lock()
		settled := r.w.state.stalled == stall && (!stall || r.frozenBy != "")
		r.w.mu.Unlock()
		if !settled && r.capture.TryLock() {
			m.work.Go(func() {
				defer r.capture.Unlock()
				r.stall(stall)
			})
		}
	}
}

// stall needs r.capture.
func (r *run) stall(stall bool) {
	if !stall {
		r.thawFor(fullDisk)
	} else if r.frozenBy == "" {
		if err := r.freezeFor(fullDisk); err != nil {
			log.FromContext(r.alive).Error(err, "Freezing a sandbox that is filling the disk")
			return
		}
		r.w.warn(reasonDiskPressure, "The sandbox is "+stalledMessage)
	}
	r.w.update(func(s *state) { s.stalled = stall })
}
