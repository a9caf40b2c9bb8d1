package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Retention says which checkpoints a Pod's sandbox is to have. It is zero for a Pod that has no sandbox.
type Retention struct {
	Running bool
	// Automatic is false if checkpoints are turned off.
	Automatic bool
	// LimitBytes is how much the earlier ones may add to the newest.
	LimitBytes int64
}

// Checkpoint saves a Pod's sandbox in its history, and returns the checkpoint's ID once that is durable.
// If only its files can be saved, refusal says why.
func (k *Keeper) Checkpoint(ctx context.Context, owner Owner, pod types.UID, reason agentsv1.CheckpointReason) (id string, refusal, err error) {
	unlock, err := k.capturing.lock(ctx, string(pod))
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	id = newCheckpointID()
	dir, request := k.History.path(id), Request{Owner: owner, Pod: pod, ID: types.UID(id), Optional: reason == agentsv1.CheckpointPeriodic}
	save := func() (*files, error) {
		if err := makeEmpty(dir); err != nil {
			return nil, err
		}
		return k.save(ctx, request, dir)
	}
	f, err := save()
	if err != nil && !errors.Is(err, ErrSourceUnavailable) && ctx.Err() == nil {
		refusal, request.FilesOnly = err, true
		f, err = save()
	}
	if err == nil {
		err = k.History.add(f, Checkpoint{ID: id, Owner: owner, Pod: pod, Time: f.CapturedAt, Reason: reason, LimitBytes: k.Sources.Retention(pod).LimitBytes})()
	}
	if err != nil {
		k.Sources.Release(pod, request.ID)
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	k.Sources.Share(pod, dir)
	if reason == agentsv1.CheckpointRequested {
		k.uploadCheckpoint(owner)
	}
	return id, refusal, nil
}

// recordCapture adds a snapshot to its source's history, and returns what commits it there. The snapshot
// stands whether or not that works.
func (k *Keeper) recordCapture(ctx context.Context, object *paddock.SandboxSnapshot, f *files) (commit func()) {
	pod := object.Spec.Source.PodUID
	retention := k.Sources.Retention(pod)
	info := Checkpoint{
		ID: newCheckpointID(), Owner: ownerOf(object), Pod: pod, Time: f.CapturedAt,
		Reason: reasonFor(object), Snapshot: object.UID, LimitBytes: retention.LimitBytes,
	}
	if !retention.Automatic && object.Spec.Purpose != paddock.PurposePause { // A rollback may be what follows a pause.
		return func() {}
	}
	finish, err := k.History.link(f, info, f.FilesOnly)
	return func() {
		if err == nil {
			err = finish()
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Keeping a snapshot as a checkpoint", "snapshot", client.ObjectKeyFromObject(object))
		}
	}
}

func reasonFor(object *paddock.SandboxSnapshot) agentsv1.CheckpointReason {
	switch _, rollback := object.Annotations[paddock.RollbackAnnotation]; {
	case rollback:
		return agentsv1.CheckpointRollback
	case object.Spec.Purpose == paddock.PurposePause:
		return agentsv1.CheckpointPause
	case object.Spec.Purpose == paddock.PurposeFork:
		return agentsv1.CheckpointFork
	}
	return agentsv1.CheckpointSnapshot
}

// RecordStart makes the snapshot that a Pod starts from its first checkpoint, since the snapshot may go.
func (k *Keeper) RecordStart(owner Owner, pod types.UID, from *Snapshot, filesOnly bool, limitBytes int64) (id string, commit func() error, _ error) {
	if own := Lineage(k.History.Checkpoints(owner), pod, false); len(own) > 0 && own[0].Snapshot == from.UID { // An earlier try has left it.
		return own[0].ID, func() error { return nil }, nil
	}
	info := Checkpoint{
		ID: newCheckpointID(), Owner: owner, Pod: pod, Time: time.Now(),
		Reason: agentsv1.CheckpointStart, Snapshot: from.UID, StartedFrom: from.Purpose, LimitBytes: limitBytes,
	}
	finish, err := k.History.link(from.files, info, filesOnly)
	return info.ID, finish, err
}

// ForgetStart reverses RecordStart, for a sandbox that has never had that state.
func (k *Keeper) ForgetStart(owner Owner, id string) {
	for _, c := range k.History.of(owner) {
		if c.Checkpoint.ID == id {
			k.History.remove(c)
		}
	}
}

// ForgetSnapshot removes the checkpoint that a snapshot became, for a sandbox that is to keep none.
func (k *Keeper) ForgetSnapshot(owner Owner, snapshot types.UID) {
	for _, c := range k.History.of(owner) {
		if c.Checkpoint.Snapshot == snapshot {
			k.History.remove(c)
		}
	}
}

// Lineage returns the checkpoints that a Pod may go back to, newest first: its own, and if it started
// from a snapshot, those that came before. all is a Sandbox's history.
func Lineage(all []Saved, pod types.UID, fromSnapshot bool) (lineage []Saved) {
	for _, c := range slices.Backward(all) {
		if c.Pod == pod || fromSnapshot && len(lineage) > 0 {
			lineage = append(lineage, c)
		}
	}
	return lineage
}

// copyLastCheckpoint captures a Recovery snapshot: the newest checkpoint of its Pod that is whole.
func (k *Keeper) copyLastCheckpoint(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*files, error) {
	owner, pod := ownerOf(object), object.Spec.Source.LostPodUID
	var failures []error
	for _, c := range Lineage(k.History.Checkpoints(owner), pod, false) {
		f, err := k.History.copy(owner, c.ID, dir)
		if err == nil {
			return f, nil
		}
		failures = append(failures, err, makeEmpty(dir))
	}
	var f *files
	err := fmt.Errorf("%w of the Pod on node %s", ErrNoCheckpoint, k.Node)
	if k.Bucket != nil {
		f, err = k.fetchLastCheckpoint(ctx, object, dir)
	}
	if errors.Is(err, ErrNoCheckpoint) && len(failures) > 0 { // Only a sandbox that has none may start afresh.
		return nil, errors.Join(failures...)
	}
	return f, err
}

// worthGivingUp is the least that the loss of a running sandbox's only checkpoint must free.
const worthGivingUp = 16 << 20

// GiveUp implements space.Guard.GiveUp. It removes the older half of a namespace's checkpoints, and
// a sandbox's newest only if it is urgent and there is no other, and never if that is all there is of the sandbox.
func (k *Keeper) GiveUp(ctx context.Context, namespace string, urgent bool) bool {
	var earlier, newest []*checkpoint
	for _, owner := range k.History.Owners() {
		if all := k.History.durable(owner); owner.Namespace == namespace && len(all) > 0 {
			earlier, newest = append(earlier, all[:len(all)-1]...), append(newest, all[len(all)-1])
		}
	}
	slices.SortFunc(earlier, func(a, b *checkpoint) int { return a.Checkpoint.Time.Compare(b.Checkpoint.Time) })
	spare := earlier[:(len(earlier)+1)/2]
	if len(spare) == 0 && urgent {
		spare = slices.DeleteFunc(newest, func(c *checkpoint) bool { return !k.canDoWithout(c) })
	}
	if len(spare) == 0 {
		return false
	}
	log.FromContext(ctx).Info("Giving up checkpoints for room", "namespace", namespace, "checkpoints", len(spare))
	for _, c := range spare {
		k.History.remove(c)
	}
	k.Layers.Sweep(ctx)
	return true
}

// CouldGiveUp implements space.Guard.CouldGiveUp.
func (k *Keeper) CouldGiveUp(namespace string, urgent bool) (bytes int64) {
	seen := layerSet{}
	for _, owner := range k.History.Owners() {
		if owner.Namespace != namespace {
			continue
		}
		all := k.History.durable(owner)
		for i, c := range slices.Backward(all) {
			if added := seen.add(c.manifest); urgent || i < len(all)-1 {
				bytes += added
			}
		}
	}
	return bytes
}

// canDoWithout judges the newest checkpoint of a sandbox on this node.
func (k *Keeper) canDoWithout(c *checkpoint) bool {
	if c.Checkpoint.Reason == agentsv1.CheckpointPause && isClosed(k.swept) && k.find(c.Checkpoint.Snapshot) == nil && !k.Sources.Retention(c.Checkpoint.Pod).Running {
		return true // The sandbox has gone on elsewhere.
	}
	own := sum(c.Files)
	for name := range c.Layers {
		var stat unix.Stat_t
		if unix.Stat(filepath.Join(c.dir, name), &stat) == nil && stat.Nlink <= 2 { // The other link is the layer store's.
			own += stat.Blocks * 512
		}
	}
	return own >= worthGivingUp && k.Sources.Retention(c.Checkpoint.Pod).Running
}
