// Package snapshot captures and keeps the SandboxSnapshots of one node.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// ErrSourceUnavailable means that there is no running sandbox to capture.
var ErrSourceUnavailable = errors.New("the sandbox is not running")

// Sources are the sandboxes of this node.
type Sources interface {
	// Capture writes a checkpoint of the snapshot's source into dir. The source of a pause is frozen
	// first, and stays so until Release.
	Capture(ctx context.Context, snapshot *paddock.SandboxSnapshot, dir string) (Contents, error)
	// Release thaws the sandbox that this snapshot holds frozen, if there is one.
	Release(pod, snapshot types.UID)
}

// Keeper makes the files in its directory follow the node's SandboxSnapshots.
type Keeper struct {
	dir     string
	node    string
	client  client.Client
	sources Sources
	work    sync.WaitGroup
	swept   chan struct{} // closed once the snapshots that existed at start are all known

	mu      sync.Mutex
	byUID   map[types.UID]*entry
	byName  map[types.NamespacedName]*entry
	arrival chan struct{} // closed and replaced when an entry is added
}

// entry is one snapshot, from the start of its capture.
type entry struct {
	object *paddock.SandboxSnapshot
	cancel context.CancelFunc

	// written is closed when the files can be read, which is before they are durable, or when the
	// capture has failed. The two fields below are set by then.
	written  chan struct{}
	manifest *manifest
	err      error

	// settled is closed when nothing more will be written.
	settled chan struct{}
}

// NewKeeper keeps snapshots under dir. The client must read from the API server, not a cache.
func NewKeeper(dir, node string, c client.Client, sources Sources) (*Keeper, error) {
	return &Keeper{
		dir: dir, node: node, client: c, sources: sources,
		byUID:   map[types.UID]*entry{},
		byName:  map[types.NamespacedName]*entry{},
		arrival: make(chan struct{}),
		swept:   make(chan struct{}),
	}, os.MkdirAll(dir, 0o700)
}

// Observe takes note of a snapshot, and captures it if that has not been done.
func (k *Keeper) Observe(ctx context.Context, object *paddock.SandboxSnapshot) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byUID[object.UID] != nil || object.Spec.Source == nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	e := &entry{object: object, cancel: cancel, written: make(chan struct{}), settled: make(chan struct{})}
	k.byUID[object.UID], k.byName[client.ObjectKeyFromObject(object)] = e, e
	close(k.arrival)
	k.arrival = make(chan struct{})
	k.work.Go(func() {
		defer close(e.settled)
		k.settle(ctx, e)
	})
}

// Forget removes the files of a snapshot that has been deleted.
func (k *Keeper) Forget(ctx context.Context, object *paddock.SandboxSnapshot) {
	k.mu.Lock()
	defer k.mu.Unlock()
	e, name := k.byUID[object.UID], client.ObjectKeyFromObject(object)
	if e == nil {
		return
	}
	delete(k.byUID, object.UID)
	if k.byName[name] == e {
		delete(k.byName, name)
	}
	e.cancel()
	k.work.Go(func() {
		<-e.settled
		k.discard(ctx, e.object)
	})
}

// Sweep removes the files of snapshots that were deleted while the daemon was down. Call it once
// every existing snapshot has been observed.
func (k *Keeper) Sweep() error {
	close(k.swept)
	dirs, err := os.ReadDir(k.dir)
	for _, dir := range dirs {
		if uid := types.UID(dir.Name()); k.find(uid) == nil {
			err = errors.Join(err, os.RemoveAll(k.path(uid)))
		}
	}
	return err
}

// IsWanted reports whether a snapshot exists and has not failed. In doubt, it says yes.
func (k *Keeper) IsWanted(ctx context.Context, uid types.UID) bool {
	select {
	case <-ctx.Done():
		return true
	case <-k.swept:
	}
	e := k.find(uid)
	if e == nil {
		return false
	}
	ready := readiness(e.object)
	return ready == nil || ready.Status == metav1.ConditionTrue
}

// Contents lists what the snapshots need, so that it is kept from clean-up.
func (k *Keeper) Contents(ctx context.Context) ([]Contents, error) {
	k.mu.Lock()
	entries := slices.Collect(maps.Values(k.byUID))
	k.mu.Unlock()
	var all []Contents
	for _, e := range entries {
		select {
		case <-e.written:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if e.manifest != nil {
			all = append(all, e.manifest.Contents)
		} else {
			all = append(all, Contents{Build: e.object.Status.Runtime, Containers: e.object.Status.Containers})
		}
	}
	return all, nil
}

// Wait returns when the work begun under contexts that have now ended has stopped.
func (k *Keeper) Wait() { k.work.Wait() }

func (k *Keeper) discard(ctx context.Context, object *paddock.SandboxSnapshot) {
	k.sources.Release(object.Spec.Source.PodUID, object.UID)
	if err := os.RemoveAll(k.path(object.UID)); err != nil {
		log.FromContext(ctx).Error(fmt.Errorf("removing snapshot %s: %w", object.Name, err), "Files are left behind")
	}
}

func (k *Keeper) find(uid types.UID) *entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.byUID[uid]
}

func (k *Keeper) path(uid types.UID) string { return filepath.Join(k.dir, string(uid)) }
