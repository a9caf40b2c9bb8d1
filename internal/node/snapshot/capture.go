package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// take brings a snapshot of this node's to Ready and returns it, or to failed and returns nil.
func (k *Keeper) take(ctx context.Context, e *entry, object *paddock.SandboxSnapshot) *paddock.SandboxSnapshot {
	f, err := openFiles(k.path(object.UID))
	captureNow := err != nil && e.attempt == 0 // A Pod may have run from an earlier attempt's moment.
	if captureNow {
		f, err = k.capture(ctx, object)
	}
	e.finish(f, err) // Forks and moves start from the page cache while the disk catches up.
	if captureNow && err == nil {
		err = f.commit(object.Spec.Purpose)
	}
	if ctx.Err() != nil {
		return nil
	}
	discard := func() {
		k.discard(ctx, object)
		e.discarded.Store(true)
	}
	if err != nil {
		discard()
	}
	reported := k.updateStatus(ctx, object, func(object *paddock.SandboxSnapshot) {
		if object.Outcome() == nil { // If someone else gave up on it, that stands.
			setOutcome(&object.Status, k.Node, f, err)
		}
	})
	if reported != nil && reported.Failed() {
		discard()
	}
	if reported == nil || reported.Failed() || err != nil {
		return nil
	}
	return reported
}

func (k *Keeper) capture(ctx context.Context, object *paddock.SandboxSnapshot) (*files, error) {
	dir := k.path(object.UID)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	if object.Spec.Source.SnapshotUID != "" {
		return k.copy(ctx, object, dir)
	}
	contents, err := k.Sources.Capture(ctx, object, dir)
	if err != nil {
		return nil, err
	}
	m, err := describe(dir, contents, time.Now())
	return &files{manifest: m, dir: dir, trusted: time.Now()}, err
}

// copy captures a paused sandbox, which is nothing but its pending snapshot.
func (k *Keeper) copy(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*files, error) {
	if err := await(ctx, k.swept); err != nil {
		return nil, err
	}
	original := k.find(object.Spec.Source.SnapshotUID)
	if original == nil || original.object.UID == object.UID || original.object.Namespace != object.Namespace {
		return nil, fmt.Errorf("%w, and this node has no snapshot of it", ErrSourceUnavailable)
	}
	from, err := k.awaitFiles(ctx, original)
	if err != nil {
		return nil, err
	}
	return &files{manifest: from.manifest, dir: dir, checksums: from.known(), trusted: time.Now()}, from.link(from.dir, dir)
}
