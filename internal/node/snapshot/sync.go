package snapshot

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// backgroundDelay is how long work that nobody waits for stays out of the way of the restores that follow
	// a capture or a fetch. The snapshots of most forks and moves are gone by then.
	backgroundDelay = time.Second

	maxBackoff = 5 * time.Minute
)

// sync gets a snapshot onto this node's disk and looks after it. A daemon may have died at any
// earlier line of it.
func (k *Keeper) sync(ctx context.Context, e *entry) {
	object := e.object
	if e.attempt > 0 {
		object = k.refresh(ctx, object)
	}
	switch {
	case object == nil:
		e.finish(nil, errors.New("it does not exist"))
		return
	case object.Failed():
		e.finish(nil, errors.New(object.Outcome().Message))
		k.discard(ctx, object)
		return
	case !k.isCapturer(object) || object.Captured():
		object = k.obtain(ctx, e, object)
	default:
		object = k.take(ctx, e, object)
	}
	if object == nil || object.Spec.Purpose == paddock.PurposeFork || object.Spec.Purpose == paddock.PurposeRollback {
		return // Such a snapshot goes once its Pods run, and they would only lose by more work.
	}
	if !sleep(ctx, backgroundDelay) {
		return
	}
	if err := k.inBackground(ctx, e.files.storeChecksums); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Computing a snapshot's checksums", "snapshot", client.ObjectKeyFromObject(object))
	}
	if k.Bucket != nil && k.isCapturer(object) && object.Status.UploadedAt == nil {
		k.upload(ctx, object, e.files)
	}
}

// obtain finds on disk a snapshot that it is not for this call to capture, or else fetches it. It
// returns nil unless the snapshot is then durable here.
func (k *Keeper) obtain(ctx context.Context, e *entry, object *paddock.SandboxSnapshot) *paddock.SandboxSnapshot {
	f, err := openFiles(k.path(object.UID))
	if err == nil {
		err = k.addLayers(object.Namespace, f, false)
	}
	if err == nil || errors.Is(err, errNewer) { // What a newer release wrote is left as it is.
		e.finish(f, err)
	} else {
		err = k.replace(ctx, e, object, err)
	}
	if ctx.Err() != nil {
		return nil
	}
	object = k.updateStatus(ctx, object, func(object *paddock.SandboxSnapshot) { setHeld(&object.Status, k.Node, err == nil) })
	if object == nil || err == nil {
		return object
	}
	log.FromContext(ctx).Error(err, "Getting a snapshot", "snapshot", client.ObjectKeyFromObject(object))
	if sleep(ctx, min(time.Second<<min(e.attempt, 10), maxBackoff)) {
		k.retry(e)
	}
	return nil
}

// replace fetches a snapshot whose files are missing or damaged, as fault says.
func (k *Keeper) replace(ctx context.Context, e *entry, object *paddock.SandboxSnapshot, fault error) error {
	close(e.fetching)
	if err := await(ctx, k.swept); err != nil {
		e.finish(nil, err)
		return err
	}
	k.fetches.RLock()
	f, err := k.fetch(ctx, object)
	if err != nil && (k.isCapturer(object) || !errors.Is(fault, errAbsent)) {
		err = errors.Join(fault, err)
	}
	e.finish(f, err)
	k.fetches.RUnlock()
	if err != nil {
		return err
	}
	if !sleep(ctx, backgroundDelay) {
		return ctx.Err()
	}
	return f.commit()
}

func (k *Keeper) isCapturer(object *paddock.SandboxSnapshot) bool {
	return object.Spec.Source.NodeName == k.Node
}

// inBackground keeps a burst of snapshots from taking every core and all of the network.
func (k *Keeper) inBackground(ctx context.Context, work func() error) error {
	if err := k.background.Acquire(ctx, 1); err != nil {
		return err
	}
	defer k.background.Release(1)
	return work()
}

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-event:
		return nil
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	timeout, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	<-timeout.Done()
	return ctx.Err() == nil
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
