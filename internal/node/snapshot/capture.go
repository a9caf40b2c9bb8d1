package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// take brings a snapshot of this node's to Ready and returns it, or to failed and returns nil.
func (k *Keeper) take(ctx context.Context, e *entry, object *paddock.SandboxSnapshot) *paddock.SandboxSnapshot {
	f, err := openFiles(k.path(object.UID))
	captureNow := err != nil && e.attempt == 0 // A Pod may have run from an earlier attempt's moment.
	if captureNow {
		var shared func()
		f, shared, err = k.capture(ctx, e, object)
		defer shared()
	} else {
		e.finish(f, err)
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

// capture finishes e and commits the snapshot. shared waits until its source has been told of that.
func (k *Keeper) capture(ctx context.Context, e *entry, object *paddock.SandboxSnapshot) (f *files, shared func(), err error) {
	// The next capture of the source waits until it can build on this one.
	pod, dir := object.Spec.Source.PodUID, k.path(object.UID)
	unlock := func() {}
	if pod != "" {
		if unlock, err = k.capturing.lock(ctx, string(pod)); err != nil {
			e.finish(nil, err)
			return nil, func() {}, err
		}
	}
	if isMove(object) {
		k.sendAhead(ctx, e, object)
	}
	f, err = k.captureInto(ctx, object, dir)
	if e.finish(f, err); err == nil { // Forks and moves start from the page cache while the disk catches up.
		err = f.commit()
	}
	var sharing sync.WaitGroup
	sharing.Go(func() {
		defer unlock()
		if err == nil && object.Spec.Purpose != paddock.PurposePause {
			k.Sources.Share(pod, dir)
		}
	})
	return f, sharing.Wait, err
}

func (k *Keeper) captureInto(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*files, error) {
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
	f := &files{dir: dir, trusted: time.Now()}
	if f.manifest, err = describe(dir, contents, time.Now()); err != nil {
		return nil, err
	}
	if err := k.addLayers(object.Namespace, f, true); err != nil {
		return nil, err
	}
	return f, nil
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
