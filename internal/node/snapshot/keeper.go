// Package snapshot keeps the SandboxSnapshots of one node: it captures those that are the node's to
// take, fetches those that are assigned to it, serves both to other nodes, and uploads to a bucket.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/node/delay"
	"paddock.dev/paddock/internal/nodeapi"
)

// backgroundJobs is how many snapshots are checksummed or uploaded at a time.
const backgroundJobs = 2

// ErrSourceUnavailable means that there is no running sandbox to capture.
var ErrSourceUnavailable = errors.New("the sandbox is not running")

var errDeleted = errors.New("the snapshot has been deleted")

// Sources are the sandboxes of this node.
type Sources interface {
	// Capture writes a checkpoint of the snapshot's source into dir. The source of a pause is frozen
	// first, and stays so until Release.
	Capture(ctx context.Context, snapshot *paddock.SandboxSnapshot, dir string) (Contents, error)
	// Release thaws the sandbox that this snapshot holds frozen, if there is one.
	Release(pod, snapshot types.UID)
}

// Builds are the builds of gVisor on this node.
type Builds interface {
	Has(id string) bool
	Export(id string, w io.Writer) error
	Import(id string, r io.Reader) error
}

// Config is what a Keeper works with.
type Config struct {
	Dir, Node string
	// Client must read from the API server, not a cache.
	Client  client.Client
	Sources Sources
	Builds  Builds
	// Peers and Bucket may each be nil.
	Peers  *nodeapi.Peers
	Bucket *bucket.Bucket
}

// Keeper makes the files in its directory follow the node's SandboxSnapshots.
type Keeper struct {
	Config
	work       sync.WaitGroup
	swept      chan struct{} // closed once the snapshots that existed at start are all known
	background *semaphore.Weighted
	importing  sync.Mutex   // held while a build is fetched
	fetches    sync.RWMutex // read-locked by each fetch, until its entry says what it needs

	mu      sync.Mutex
	byUID   map[types.UID]*entry
	byName  map[types.NamespacedName]*entry
	arrival chan struct{} // closed and replaced when an entry is added
}

// NewKeeper returns a Keeper that knows no snapshot yet.
func NewKeeper(cfg Config) (*Keeper, error) {
	return &Keeper{
		Config:     cfg,
		byUID:      map[types.UID]*entry{},
		byName:     map[types.NamespacedName]*entry{},
		arrival:    make(chan struct{}),
		swept:      make(chan struct{}),
		background: semaphore.NewWeighted(backgroundJobs),
	}, os.MkdirAll(cfg.Dir, 0o700)
}

// Observe takes note of a snapshot, and captures or fetches it if that has not been done.
func (k *Keeper) Observe(ctx context.Context, object *paddock.SandboxSnapshot) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byUID[object.UID] != nil || !object.AssignedTo(k.Node) {
		return
	}
	k.byName[client.ObjectKeyFromObject(object)] = k.begin(ctx, object, nil)
	close(k.arrival)
	k.arrival = make(chan struct{})
}

// again returns the attempt that follows e, which it begins unless another caller has. If the
// snapshot has gone, that is e itself.
func (k *Keeper) again(e *entry) *entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch current := k.byUID[e.object.UID]; {
	case current == nil, e.parent.Err() != nil:
		return e
	case current != e:
		return current
	}
	e.cancel(nil)
	next := k.begin(e.parent, e.object, e)
	if name := client.ObjectKeyFromObject(e.object); k.byName[name] == e {
		k.byName[name] = next
	}
	return next
}

// begin needs k.mu. previous may be nil.
func (k *Keeper) begin(parent context.Context, object *paddock.SandboxSnapshot, previous *entry) *entry {
	ctx, cancel := context.WithCancelCause(parent)
	e := &entry{
		object: object, parent: parent, cancel: cancel,
		lastKnown: Contents{Build: object.Status.Runtime, Containers: object.Status.Containers},
		fetching:  make(chan struct{}), written: make(chan struct{}), settled: make(chan struct{}),
	}
	if previous != nil {
		e.attempt, e.lastKnown = previous.attempt+1, previous.contents()
	}
	k.byUID[object.UID] = e
	k.work.Go(func() {
		defer close(e.settled)
		if previous != nil {
			<-previous.settled
		}
		k.settle(ctx, e)
	})
	return e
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
	e.cancel(errDeleted)
	k.work.Go(func() {
		<-e.settled
		k.discard(ctx, e.object)
		// Unlinking has touched files that others share, which their next restore would have to read.
		if linked := k.linkedTo(e.object); len(linked) > 0 && delay.Sleep(ctx, quiet) {
			for _, other := range linked {
				if f := other.ready(); f != nil {
					_ = f.verify()
				}
			}
		}
	})
}

// linkedTo returns the snapshot that one was copied from, and those that were copied from it.
func (k *Keeper) linkedTo(object *paddock.SandboxSnapshot) (linked []*entry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for uid, e := range k.byUID {
		if uid == object.Spec.Source.SnapshotUID || e.object.Spec.Source.SnapshotUID == object.UID {
			linked = append(linked, e)
		}
	}
	return linked
}

// Sweep removes the files of snapshots that were deleted while the daemon was down. Call it once
// every existing snapshot has been observed.
func (k *Keeper) Sweep() error {
	defer close(k.swept)
	dirs, err := os.ReadDir(k.Dir)
	for _, dir := range dirs {
		if uid := types.UID(dir.Name()); k.find(uid) == nil {
			err = errors.Join(err, os.RemoveAll(k.path(uid)))
		}
	}
	return err
}

// IsWanted reports whether a snapshot exists and has not failed. In doubt, it says yes.
func (k *Keeper) IsWanted(ctx context.Context, uid types.UID) bool {
	if await(ctx, k.swept) != nil {
		return true
	}
	e := k.find(uid)
	return e != nil && !e.object.Failed()
}

// Wait returns when the work begun under contexts that have now ended has stopped.
func (k *Keeper) Wait() { k.work.Wait() }

func (k *Keeper) discard(ctx context.Context, object *paddock.SandboxSnapshot) {
	k.Sources.Release(object.Spec.Source.PodUID, object.UID)
	if err := os.RemoveAll(k.path(object.UID)); err != nil {
		log.FromContext(ctx).Error(fmt.Errorf("removing snapshot %s: %w", object.Name, err), "Files are left behind")
	}
}

func (k *Keeper) find(uid types.UID) *entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.byUID[uid]
}

func (k *Keeper) path(uid types.UID) string { return filepath.Join(k.Dir, string(uid)) }
