package snapshot

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/nodeapi"
)

// A sandbox that moves is stopped only while its last changes are sent. Before that, its node takes
// snapshots in rounds while it runs on, and the destination fetches their layers. Each request of the
// destination's for a round says that it has the one before.

const (
	// smallRoundBytes is quicker to send while the sandbox is stopped than another round would be.
	smallRoundBytes = 32 << 20
	// maxRounds ends them for a sandbox that writes as fast as they are sent.
	maxRounds = 4
	// firstRequestTimeout is for a destination that is down, or has no rounds.
	firstRequestTimeout = 2 * time.Second
	// quietTimeout is how long a round waits while this node sends nothing. The destination may be
	// waiting for a layer that it is fetching for another sandbox.
	quietTimeout = 30 * time.Second
	// roundTimeout is for a destination that has stopped reading.
	roundTimeout = 15 * time.Minute

	aheadSuffix = ".ahead"
)

// rounds is the source's side.
type rounds struct {
	// requests has one for each that the destination makes. It takes nil once there is no further round.
	requests chan chan *files
	current  atomic.Pointer[files]
	// givenUp has a value once the destination has asked for the snapshot itself.
	givenUp chan struct{}
}

// next returns the next round, or nil.
func (r *rounds) next(ctx context.Context, written <-chan struct{}) *files {
	reply := make(chan *files, 1)
	select {
	case r.requests <- reply:
		return <-reply
	case <-written:
	case <-ctx.Done():
	}
	return nil
}

func (r *rounds) giveUp() {
	select {
	case r.givenUp <- struct{}{}:
	default:
	}
}

// awaitRequest returns nil if the destination has given up, or has been quiet for that long.
func (k *Keeper) awaitRequest(ctx context.Context, r *rounds, quiet time.Duration) chan *files {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	for wasBusy := false; ; {
		select {
		case reply := <-r.requests:
			return reply
		case <-r.givenUp:
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(quiet):
			isBusy := r.current.Load() != nil && k.serving.Load() > 0
			if !isBusy && !wasBusy {
				return nil
			}
			wasBusy = isBusy
		}
	}
}

func isMove(object *paddock.SandboxSnapshot) bool {
	_, moving := object.Annotations[paddock.MoveAnnotation]
	return moving
}

// sendAhead runs the rounds. One that fails only makes the move slower.
func (k *Keeper) sendAhead(ctx context.Context, e *entry, object *paddock.SandboxSnapshot) {
	dir := k.path(object.UID) + aheadSuffix
	defer os.RemoveAll(dir)
	defer e.ahead.current.Store(nil)
	if k.Sources.LayerBytes(object.Spec.Source.PodUID) < smallRoundBytes {
		return
	}
	// It is captured as one that is Named, so its source is neither frozen nor drained.
	running := &paddock.SandboxSnapshot{Namespace: object.Namespace, UID: object.UID, Spec: object.Spec}
	running.Spec.Purpose = paddock.PurposeNamed
	var sent map[string]int64
	for round, small, quiet := 0, false, firstRequestTimeout; ; round, quiet = round+1, quietTimeout {
		reply := k.awaitRequest(ctx, &e.ahead, quiet)
		if reply == nil {
			return
		} else if small || round == maxRounds {
			close(reply)
			return
		}
		f, err := k.captureInto(ctx, running, dir)
		e.ahead.current.Store(f)
		if reply <- f; err == nil {
			err = f.commit()
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Sending a sandbox's layers ahead of its move", "snapshot", client.ObjectKeyFromObject(object))
			return
		}
		k.Sources.Share(object.Spec.Source.PodUID, dir)
		var added int64
		for name, size := range f.Layers {
			added += size - sent[name]
		}
		sent, small = f.Layers, added < smallRoundBytes
	}
}

// fetchAhead is the destination's side. It returns once there is no further round, and keeps the
// layers on the node until done is called.
func (k *Keeper) fetchAhead(ctx context.Context, object *paddock.SandboxSnapshot) (done func()) {
	dir, from := k.path(object.UID)+aheadSuffix, k.peer(object, object.Spec.Source.NodeName, nodeapi.PartAhead)
	for {
		if _, err := k.fetchFrom(ctx, from, object, dir); err != nil {
			if !errors.Is(err, io.EOF) && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Fetching a sandbox's layers ahead of its move", "snapshot", client.ObjectKeyFromObject(object))
			}
			return func() { _ = os.RemoveAll(dir) } // Sweep finds what is left.
		}
	}
}
