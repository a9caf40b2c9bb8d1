package snapshot

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// arrivalGrace is how long a snapshot's event may trail its Pod's before the API server is asked.
const arrivalGrace = 250 * time.Millisecond

// Open returns a snapshot for a Pod of this node. It waits for one that is being captured or
// fetched, or that the server has yet to assign to the node. The caller closes it.
func (k *Keeper) Open(ctx context.Context, name types.NamespacedName) (*Snapshot, error) {
	e, err := k.lookUp(ctx, name, func(*entry) bool { return true })
	if err != nil {
		return nil, err
	}
	f, err := k.whole(ctx, e)
	if err != nil {
		return nil, err
	}
	s, err := f.open(e.object.Spec.Purpose)
	if err == nil {
		s.Confinement = e.object.Confinement()
	}
	return s, err
}

func (k *Keeper) lookUp(ctx context.Context, name types.NamespacedName, wanted func(*entry) bool) (*entry, error) {
	recheck := time.NewTicker(arrivalGrace)
	defer recheck.Stop()
	for {
		k.mu.Lock()
		e, arrival := k.byName[name], k.arrival
		k.mu.Unlock()
		if e != nil && wanted(e) {
			return e, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-arrival:
		case <-recheck.C:
			if err := k.whyNever(ctx, name); err != nil {
				return nil, err
			}
		}
	}
}

// whole returns a snapshot's files. If they could not be fetched or have been damaged, it has one
// more try made, since a Pod should not fail on the word of an attempt that ended long ago.
func (k *Keeper) whole(ctx context.Context, e *entry) (*files, error) {
	f, err := e.await(ctx)
	captureFailed := isClosed(e.written) && e.err != nil && !isClosed(e.fetching)
	if err == nil || ctx.Err() != nil || captureFailed {
		return f, err
	}
	return k.again(e).await(ctx)
}

// whyNever returns nil if the snapshot may yet come to this node.
func (k *Keeper) whyNever(ctx context.Context, name types.NamespacedName) error {
	var object paddock.SandboxSnapshot
	switch err := k.Client.Get(ctx, name, &object); {
	case apierrors.IsNotFound(err):
		return errors.New("it does not exist")
	case object.Failed():
		return errors.New(object.Outcome().Message)
	}
	return nil
}
