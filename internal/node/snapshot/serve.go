package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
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
	f, err := k.filesToServe(ctx, name, uid)
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	switch nodeapi.Part(r.PathValue("part")) {
	case nodeapi.PartFiles:
		err = f.send(w)
	case nodeapi.PartBuild:
		err = k.Builds.Export(f.Build, w)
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
func (k *Keeper) filesToServe(ctx context.Context, name types.NamespacedName, uid types.UID) (*files, error) {
	e, err := k.lookUp(ctx, name, func(e *entry) bool { return e.object.UID == uid })
	if err != nil {
		return nil, err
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
