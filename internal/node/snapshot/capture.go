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
	var recording sync.WaitGroup
	if err == nil && pod != "" {
		recording.Go(k.recordCapture(ctx, object, f))
	}
	if e.finish(f, err); err == nil { // Forks and moves start from the page cache while the disk catches up.
		err = f.commit()
	}
	recording.Wait()
	var sharing sync.WaitGroup
	sharing.Go(func() {
		defer unlock()
		if err == nil && object.Spec.Purpose != paddock.PurposePause {
			k.Sources.Share(pod, dir)
		}
	})
	return f, sharing.Wait, err
}

func requestFor(object *paddock.SandboxSnapshot) Request {
	return Request{
		Owner: ownerOf(object), Pod: object.Spec.Source.PodUID, ID: object.UID,
		Pause: object.Spec.Purpose == paddock.PurposePause, Move: isMove(object), FilesOnly: object.Spec.FilesOnly,
	}
}

func (k *Keeper) captureInto(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*files, error) {
	if err := makeEmpty(dir); err != nil {
		return nil, err
	}
	switch source := object.Spec.Source; {
	case source.SnapshotUID != "":
		return k.copy(ctx, object, dir)
	case source.CheckpointID != "":
		return k.History.copy(ownerOf(object), source.CheckpointID, dir)
	case source.LostPodUID != "":
		return k.copyLastCheckpoint(ctx, object, dir)
	}
	return k.save(ctx, requestFor(object), dir)
}

func makeEmpty(dir string) error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)) }

// save captures a running sandbox into an empty directory.
func (k *Keeper) save(ctx context.Context, request Request, dir string) (*files, error) {
	contents, moment, err := k.Sources.Capture(ctx, request, dir)
	if err != nil {
		return nil, err
	}
	f := &files{dir: dir, trusted: time.Now()}
	if f.manifest, err = describe(dir, contents, moment); err != nil {
		return nil, err
	}
	if err := k.addLayers(request.Namespace, f, true); err != nil {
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
	return from.copyTo(dir)
}
