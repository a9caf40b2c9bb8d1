package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/nodeapi"
)

// Serve answers nodeapi.SnapshotRoute for another node, whose name the caller has authenticated.
func (k *Keeper) Serve(w http.ResponseWriter, r *http.Request, peer string) {
	ctx := r.Context()
	name := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	uid := types.UID(r.PathValue("uid"))
	if assigned, err := k.isAssigned(ctx, name, uid, peer); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	} else if !assigned {
		http.Error(w, fmt.Sprintf("no such snapshot is assigned to node %s", peer), http.StatusForbidden)
		return
	}
	part := nodeapi.Part(r.PathValue("part"))
	e, err := k.lookUp(ctx, name, func(e *entry) bool { return e.object.UID == uid })
	var f *files
	if err == nil {
		f, err = k.filesToServe(ctx, e, part)
	}
	if f != nil {
		k.serving.Add(1)
		defer k.serving.Add(-1)
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusConflict)
		return
	case f == nil:
	case part == nodeapi.PartFiles, part == nodeapi.PartAhead:
		err = f.send(w)
	case part == nodeapi.PartBuild:
		err = k.Builds.Export(f.Build, w)
	case layer.IsName(string(part)):
		// The source of a round still runs, and can give the layer up before it is too late.
		if err = f.sendLayer(w, string(part)); errors.Is(err, layer.ErrDamaged) && f == e.ahead.current.Load() {
			err = errors.Join(err, layer.Suspect(filepath.Join(f.dir, string(part))))
		}
	default:
		http.NotFound(w, r)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Sending a snapshot", "snapshot", name, "to", peer)
		panic(http.ErrAbortHandler) // The status has gone, so only a broken stream can tell.
	}
}

// isAssigned asks the API server, since the peer may have heard of its assignment before this node.
func (k *Keeper) isAssigned(ctx context.Context, name types.NamespacedName, uid types.UID, peer string) (bool, error) {
	if len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return false, nil
	}
	var object paddock.SandboxSnapshot
	if err := k.Client.Get(ctx, name, &object); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return object.UID == uid && object.AssignedTo(peer), nil
}

// filesToServe waits for a capture but not for a fetch, or two nodes could wait for each other.
func (k *Keeper) filesToServe(ctx context.Context, e *entry, part nodeapi.Part) (*files, error) {
	if part == nodeapi.PartAhead {
		return e.ahead.next(ctx, e.written), nil
	}
	if part == nodeapi.PartFiles {
		e.ahead.giveUp()
	} else if round := e.ahead.current.Load(); round != nil {
		return round, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-e.written:
	case <-e.fetching:
		if !isClosed(e.written) {
			return nil, errors.New("this node is still fetching it")
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	if err := e.files.verify(); err != nil {
		k.retry(e)
		return nil, err
	}
	return e.files, nil
}
