package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// arrivalGrace is how long a snapshot's event may trail its Pod's before the API server is asked.
const arrivalGrace = 250 * time.Millisecond

// Snapshot is a snapshot that can be restored.
type Snapshot struct {
	Contents
	// Dir holds the checkpoint.
	Dir     string
	Purpose paddock.SnapshotPurpose
}

// Open returns a snapshot of this node, and waits for it if its capture is still to end.
func (k *Keeper) Open(ctx context.Context, name types.NamespacedName) (*Snapshot, error) {
	recheck := time.NewTicker(arrivalGrace)
	defer recheck.Stop()
	for {
		k.mu.Lock()
		e, arrival := k.byName[name], k.arrival
		k.mu.Unlock()
		if e != nil {
			return k.whenWritten(ctx, e)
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

func (k *Keeper) whenWritten(ctx context.Context, e *entry) (*Snapshot, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-e.written:
	}
	if e.err != nil {
		return nil, e.err
	}
	dir := k.path(e.object.UID)
	return &Snapshot{Contents: e.manifest.Contents, Dir: dir, Purpose: e.object.Spec.Purpose}, e.manifest.verify(dir)
}

// whyNever returns nil if the snapshot may yet come to this node.
func (k *Keeper) whyNever(ctx context.Context, name types.NamespacedName) error {
	var object paddock.SandboxSnapshot
	err := k.client.Get(ctx, name, &object)
	switch source, ready := object.Spec.Source, readiness(&object); {
	case apierrors.IsNotFound(err):
		return errors.New("it does not exist")
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return errors.New(ready.Message)
	case source != nil && source.NodeName != k.node:
		return fmt.Errorf("it is on node %s", source.NodeName)
	}
	return nil
}
