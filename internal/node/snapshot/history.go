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
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/storage/space"
)

// ErrNoCheckpoint means that a sandbox has no such checkpoint on this node.
var ErrNoCheckpoint = errors.New("there is no such checkpoint")

// Checkpoint describes a state that a Sandbox has been in.
type Checkpoint struct {
	ID    string    `json:"id"`
	Owner Owner     `json:"owner"`
	Pod   types.UID `json:"pod"`
	// Time is when the Pod was in that state. For a Start, the state was captured earlier.
	Time   time.Time                 `json:"time"`
	Reason agentsv1.CheckpointReason `json:"reason"`
	// Snapshot is the one that it has its files from, if any.
	Snapshot types.UID `json:"snapshot,omitempty"`
	// StartedFrom is the purpose of that snapshot, for a Start.
	StartedFrom paddock.SnapshotPurpose `json:"startedFrom,omitempty"`
	// LimitBytes is Retention.LimitBytes.
	LimitBytes int64 `json:"limitBytes"`
}

func newCheckpointID() string {
	return paddock.CheckpointPrefix + rand.String(paddock.CheckpointIDLength)
}

// History keeps the checkpoints of a node. Each is a snapshot's directory, whose manifest says whose it is.
type History struct {
	dir string

	mu sync.Mutex
	// byOwner has each Sandbox's checkpoints, oldest first. A slice is replaced, never changed.
	byOwner map[Owner][]*checkpoint
}

// checkpoint is an entry of a History, whose lock guards its counts.
type checkpoint struct {
	*files
	durable bool
	// users keeps the directory of one that has been removed.
	users   int
	removed bool
}

// OpenHistory returns the checkpoints in dir, which must be on the filesystem of the snapshots.
func OpenHistory(ctx context.Context, dir string) (*History, error) {
	h := &History{dir: dir, byOwner: map[Owner][]*checkpoint{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch f, err := readFiles(h.path(entry.Name())); {
		case err == nil && f.Checkpoint != nil:
			h.insert(&checkpoint{files: f, durable: true})
		case errors.Is(err, errNewer), errors.As(err, new(*os.PathError)): // It may be sound.
			log.FromContext(ctx).Error(err, "Reading a checkpoint", "checkpoint", entry.Name())
		default:
			if !errors.Is(err, errAbsent) {
				log.FromContext(ctx).Error(err, "Removing a damaged checkpoint", "checkpoint", entry.Name())
			}
			_ = os.RemoveAll(h.path(entry.Name())) // The next start tries again.
		}
	}
	return h, err
}

func (h *History) path(id string) string { return filepath.Join(h.dir, id) }

// insert needs h.mu.
func (h *History) insert(c *checkpoint) {
	all := append(slices.Clone(h.byOwner[c.Checkpoint.Owner]), c)
	slices.SortStableFunc(all, func(a, b *checkpoint) int { return a.Checkpoint.Time.Compare(b.Checkpoint.Time) })
	h.byOwner[c.Checkpoint.Owner] = all
}

// add makes files a Sandbox's newest checkpoint, which can be used at once. commit makes it durable,
// and only then removes those that it makes needless.
func (h *History) add(f *files, info Checkpoint) (commit func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	info.Time = info.Time.Truncate(time.Microsecond)
	if all := h.byOwner[info.Owner]; len(all) > 0 && !info.Time.After(all[len(all)-1].Checkpoint.Time) {
		info.Time = all[len(all)-1].Checkpoint.Time.Add(time.Microsecond) // The clock has been set back.
	}
	f.Checkpoint = &info
	c := &checkpoint{files: f, users: 1}
	h.insert(c)
	return func() error {
		defer h.release(c)
		err := f.commit()
		h.mu.Lock()
		c.durable = err == nil
		h.mu.Unlock()
		if err != nil {
			h.remove(c)
			return err
		}
		h.thin(info.Owner)
		return nil
	}
}

// link is add for a copy of a snapshot.
func (h *History) link(from *files, info Checkpoint, filesOnly bool) (commit func() error, _ error) {
	if err := os.Mkdir(h.path(info.ID), 0o700); err != nil {
		return nil, err
	}
	f, err := from.copyTo(h.path(info.ID))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(f.dir))
	}
	f.FilesOnly = filesOnly
	return h.add(f, info), nil
}

func (h *History) of(owner Owner) []*checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byOwner[owner]
}

// Owners lists the Sandboxes that have checkpoints.
func (h *History) Owners() []Owner {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.byOwner))
}

// Saved describes a checkpoint with what it holds.
type Saved struct {
	Checkpoint
	Contents
	Dir string
}

// Checkpoints returns a Sandbox's, oldest first.
func (h *History) Checkpoints(owner Owner) (all []Saved) {
	for _, c := range h.of(owner) {
		all = append(all, Saved{*c.Checkpoint, c.Contents, c.dir})
	}
	return all
}

// Points is Checkpoints for users.
func (h *History) Points(owner Owner) (points []agentsv1.Point) {
	seen := layerSet{}
	for _, c := range h.of(owner) {
		points = append(points, agentsv1.Point{
			Type: agentsv1.PointCheckpoint, Name: c.Checkpoint.ID, Time: metav1.NewMicroTime(c.Checkpoint.Time), Reason: c.Checkpoint.Reason,
			FilesOnly: c.FilesOnly, SizeBytes: c.sizeBytes(), AddedBytes: seen.add(c.manifest),
		})
	}
	return points
}

// use keeps a checkpoint's directory until release.
func (h *History) use(owner Owner, id string) (*checkpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.byOwner[owner] {
		if c.Checkpoint.ID == id {
			c.users++
			return c, nil
		}
	}
	return nil, fmt.Errorf("%w as %s", ErrNoCheckpoint, id)
}

func (h *History) release(c *checkpoint) {
	h.mu.Lock()
	c.users--
	unused := c.removed && c.users == 0
	h.mu.Unlock()
	if unused { // The manifest goes first, so that the next start removes what a crash leaves.
		_, _ = os.Remove(filepath.Join(c.dir, manifestFile)), os.RemoveAll(c.dir)
	}
}

func (h *History) remove(c *checkpoint) {
	owner := c.Checkpoint.Owner
	h.mu.Lock()
	c.users, c.removed = c.users+1, true
	if h.byOwner[owner] = slices.DeleteFunc(slices.Clone(h.byOwner[owner]), func(other *checkpoint) bool { return other == c }); len(h.byOwner[owner]) == 0 {
		delete(h.byOwner, owner)
	}
	h.mu.Unlock()
	h.release(c)
}

// Open returns a checkpoint to restore or compare. The caller closes it. Without its memory it is not
// verified, since the damage may be in that, and what reads its files checks each part that it uses.
func (h *History) Open(owner Owner, id string, filesOnly bool) (*Snapshot, error) {
	c, err := h.use(owner, id)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Contents: c.Contents, Dir: c.dir, Purpose: c.Checkpoint.StartedFrom, Checkpoint: c.Checkpoint, files: c.files}
	if !filesOnly {
		if err = c.verifyForRestore(); err == nil {
			s, err = c.open(c.Checkpoint.StartedFrom)
		}
	}
	if err != nil {
		h.release(c)
		return nil, err
	}
	s.release = sync.OnceFunc(func() { h.release(c) })
	return s, nil
}

// copy makes a snapshot of a checkpoint, in an empty directory.
func (h *History) copy(owner Owner, id, dir string) (*files, error) {
	c, err := h.use(owner, id)
	if err != nil {
		return nil, err
	}
	defer h.release(c)
	if err := c.verifyForRestore(); err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", id, err)
	}
	f, err := c.copyTo(dir)
	f.CapturedAt = c.moment()
	return f, err
}

// durable returns a Sandbox's checkpoints up to the last one that would outlast a power cut.
func (h *History) durable(owner Owner) []*checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := h.byOwner[owner]
	for len(all) > 0 && !all[len(all)-1].durable {
		all = all[:len(all)-1]
	}
	return all
}

func (h *History) thin(owner Owner) {
	all := h.durable(owner)
	manifests := make([]*manifest, len(all))
	for i, c := range all {
		manifests[i] = c.manifest
	}
	for _, m := range thin(manifests, time.Now()) {
		h.remove(all[slices.Index(manifests, m)])
	}
}

// Thin removes the checkpoints that have grown too old.
func (h *History) Thin() {
	for _, owner := range h.Owners() {
		h.thin(owner)
	}
}

// Remove removes all of a Sandbox's checkpoints.
func (h *History) Remove(owner Owner) {
	for _, c := range h.of(owner) {
		h.remove(c)
	}
}

func (h *History) contents() (all []Contents) {
	for _, owner := range h.Owners() {
		for _, c := range h.of(owner) {
			all = append(all, c.Contents)
		}
	}
	return all
}

func (h *History) holdings() (all []space.Holding) {
	for _, owner := range h.Owners() {
		for _, c := range h.of(owner) {
			all = append(all, space.Holding{ID: c.identity(), Namespace: owner.Namespace, Bytes: sum(c.Files)})
		}
	}
	return all
}
