// Package snapshot keeps the SandboxSnapshots of one node: it captures those that are the node's to
// take, fetches those that are assigned to it, serves both to other nodes, and uploads to a bucket.
// It also keeps the checkpoints of the node's sandboxes, which are snapshots that have no object.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/storage/space"
)

// backgroundJobs is how many snapshots are checksummed or uploaded at a time.
const backgroundJobs = 2

// ErrSourceUnavailable means that there is no running sandbox to capture.
var ErrSourceUnavailable = errors.New("the sandbox is not running")

var errDeleted = errors.New("the snapshot has been deleted")

// Request asks for a capture of a Pod.
type Request struct {
	Owner
	Pod types.UID
	// ID is the snapshot's UID, or else is unique.
	ID types.UID
	// Pause freezes the sandbox first, and leaves it so until Release. Move also lets its calls finish.
	Pause, Move bool
	FilesOnly   bool
	// Optional refuses the capture unless the disk has ample room for it.
	Optional bool
}

// Owner identifies a Sandbox.
type Owner struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func ownerOf(object *paddock.SandboxSnapshot) Owner {
	return Owner{object.Namespace, object.Spec.SandboxName, object.Spec.Source.SandboxUID}
}

// Sources are the sandboxes of this node.
type Sources interface {
	// Capture saves a sandbox into dir.
	Capture(ctx context.Context, request Request, dir string) (_ Contents, moment time.Time, _ error)
	// Retention says which checkpoints a Pod's sandbox is to have.
	Retention(pod types.UID) Retention
	// Share lets a sandbox build on the checkpoint in dir, which is its last one and is durable.
	Share(pod types.UID, dir string)
	// LayerBytes is about the size of the layers of a sandbox's next checkpoint, or 0 if that has none.
	LayerBytes(pod types.UID) int64
	// Release thaws the sandbox that this snapshot holds frozen, if there is one.
	Release(pod, snapshot types.UID)
}

// Builds are the builds of gVisor on this node.
type Builds interface {
	CurrentBuild() string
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
	Layers  *layer.Store
	History *History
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
	// capturing is locked by the UID of a Pod, fetchingLayers by a layer's namespace and name, and
	// uploadingLayers by a namespace.
	capturing, fetchingLayers, uploadingLayers keyedLocks
	// uploads has the Sandboxes whose newest checkpoint the bucket may lack. It is nil without a bucket.
	uploads workqueue.TypedRateLimitingInterface[Owner]
	// serving counts the parts that are being sent to other nodes.
	serving atomic.Int32

	mu      sync.Mutex
	byUID   map[types.UID]*entry
	byName  map[types.NamespacedName]*entry
	arrival chan struct{} // closed and replaced when an entry is added
}

// NewKeeper returns a Keeper that knows no snapshot yet.
func NewKeeper(cfg Config) (*Keeper, error) {
	k := &Keeper{
		Config:     cfg,
		byUID:      map[types.UID]*entry{},
		byName:     map[types.NamespacedName]*entry{},
		arrival:    make(chan struct{}),
		swept:      make(chan struct{}),
		background: semaphore.NewWeighted(backgroundJobs),
	}
	if cfg.Bucket != nil {
		k.uploads = newUploadQueue()
	}
	return k, os.MkdirAll(cfg.Dir, 0o700)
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

// retry returns the attempt that follows e, which it begins unless another caller has. If the
// snapshot has gone, that is e itself.
func (k *Keeper) retry(e *entry) *entry {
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
		fetching:  make(chan struct{}), written: make(chan struct{}), done: make(chan struct{}),
	}
	e.ahead.requests, e.ahead.givenUp = make(chan chan *files), make(chan struct{}, 1)
	if previous != nil {
		e.attempt, e.lastKnown = previous.attempt+1, previous.contents()
	}
	k.byUID[object.UID] = e
	k.work.Go(func() {
		defer close(e.done)
		if previous != nil {
			<-previous.done
		}
		k.sync(ctx, e)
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
		<-e.done
		k.discard(ctx, e.object)
		// Unlinking has touched files that others share, which their next restore would have to read.
		if linked := k.linkedTo(e.object); len(linked) > 0 && sleep(ctx, backgroundDelay) {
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
		if uid := types.UID(strings.TrimSuffix(dir.Name(), aheadSuffix)); k.find(uid) == nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(k.Dir, dir.Name())))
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

// HasPauseOf reports whether a pause has saved a Pod, which must then not run again. In doubt, it says yes.
func (k *Keeper) HasPauseOf(ctx context.Context, pod types.UID) bool {
	return await(ctx, k.swept) != nil || slices.ContainsFunc(k.entries(), func(e *entry) bool {
		if spec := e.object.Spec; spec.Purpose != paddock.PurposePause || spec.Source.PodUID != pod || e.object.Failed() {
			return false
		}
		_, err := os.Stat(filepath.Join(k.path(e.object.UID), manifestFile))
		return err == nil
	})
}

// Wait returns when the work begun under contexts that have now ended has stopped.
func (k *Keeper) Wait() { k.work.Wait() }

func (k *Keeper) discard(ctx context.Context, object *paddock.SandboxSnapshot) {
	k.Sources.Release(object.Spec.Source.PodUID, object.UID)
	if err := errors.Join(os.RemoveAll(k.path(object.UID)), os.RemoveAll(k.path(object.UID)+aheadSuffix)); err != nil {
		log.FromContext(ctx).Error(fmt.Errorf("removing snapshot %s: %w", object.Name, err), "Files are left behind")
	}
}

func (k *Keeper) find(uid types.UID) *entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.byUID[uid]
}

func (k *Keeper) path(uid types.UID) string { return filepath.Join(k.Dir, string(uid)) }

// entry is one attempt to have a snapshot on this node. Every Pod that needs the snapshot shares it.
type entry struct {
	// object is the snapshot as it was first seen.
	object *paddock.SandboxSnapshot
	// attempt counts the entries that this one follows.
	attempt int
	// lastKnown is from the attempt before, or from the status.
	lastKnown Contents
	// parent is the context of every attempt, and cancel ends this one.
	parent context.Context
	cancel context.CancelCauseFunc

	ahead rounds

	// fetching is closed if the files have to come from elsewhere.
	fetching chan struct{}

	// written is closed when the files can be read, which is before they are durable, or when the
	// attempt has failed. The two fields below are set by then.
	written chan struct{}
	files   *files
	err     error

	// discarded is set if the capture failed after it was written, and its files were removed.
	discarded atomic.Bool

	// done is closed when nothing more will be written.
	done chan struct{}
}

func (e *entry) finish(f *files, err error) {
	if e.err = err; err == nil {
		e.files = f
	}
	close(e.written)
}

// await returns the files once they are written, if they are whole.
func (e *entry) await(ctx context.Context) (*files, error) {
	if err := await(ctx, e.written); err != nil {
		return nil, err
	}
	if e.err != nil {
		return nil, e.err
	}
	return e.files, e.files.verifyForRestore()
}

// ready returns the files if they have been written, and otherwise nil.
func (e *entry) ready() *files {
	if !isClosed(e.written) {
		return nil
	}
	return e.files
}

// contents is what the snapshot needs, as far as that is known, even while its files are damaged.
func (e *entry) contents() Contents {
	if f := e.ready(); f != nil {
		return f.Contents
	}
	return e.lastKnown
}

// Contents lists what the snapshots need, so that it is kept from clean-up. One that is being
// captured needs what its source does.
func (k *Keeper) Contents() (all []Contents) {
	for _, e := range k.entries() {
		all = append(all, e.contents())
	}
	return append(all, k.History.contents()...)
}

// UnlessFetching runs a clean-up of builds, but not during a fetch, whose build Contents may not know.
func (k *Keeper) UnlessFetching(clean func() error) error {
	if !k.fetches.TryLock() {
		return nil
	}
	defer k.fetches.Unlock()
	return clean()
}

// Holdings lists what the snapshots take of the disk, but for their layers. A copy shares the files of its original.
func (k *Keeper) Holdings() (all []space.Holding) {
	for _, e := range k.entries() {
		if f := e.ready(); f != nil && !e.discarded.Load() {
			all = append(all, space.Holding{ID: f.identity(), Namespace: e.object.Namespace, Bytes: sum(f.Files)})
		}
	}
	return append(all, k.History.holdings()...)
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
