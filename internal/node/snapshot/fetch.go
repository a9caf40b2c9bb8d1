package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/storage/space"
)

// remote is somewhere that may have a snapshot. build is "" for its files, or names its build.
type remote struct {
	name string
	get  func(ctx context.Context, build string, read func(io.Reader) error) error
}

// fetch gets a snapshot, and its build of gVisor, from the first place that can give them whole.
func (k *Keeper) fetch(ctx context.Context, object *paddock.SandboxSnapshot) (*files, error) {
	var failures []error
	for _, from := range k.remotes(object) {
		f, err := k.fetchFrom(ctx, from, object)
		if err == nil {
			log.FromContext(ctx).Info("Fetched a snapshot", "snapshot", client.ObjectKeyFromObject(object), "from", from.name, "bytes", f.sizeBytes())
			return f, nil
		}
		failures = append(failures, fmt.Errorf("fetching it from %s: %w", from.name, err))
	}
	if len(failures) == 0 {
		return nil, errors.New("no node that this one can ask has it, nor does a bucket")
	}
	return nil, errors.Join(failures...)
}

func (k *Keeper) fetchFrom(ctx context.Context, from remote, object *paddock.SandboxSnapshot) (f *files, err error) {
	err = from.get(ctx, "", func(r io.Reader) (err error) {
		f, err = receive(r, k.path(object.UID))
		return err
	})
	// The node will run that build as root, so the word of whoever has a copy is not enough.
	if err == nil && object.Captured() && f.Build != object.Status.Runtime {
		return nil, errors.Join(fmt.Errorf("it names the gVisor build %s, and was taken by %s", f.Build, object.Status.Runtime), os.RemoveAll(f.dir))
	}
	if err != nil || k.Builds.Has(f.Build) {
		return f, err
	}
	k.importing.Lock()
	defer k.importing.Unlock()
	if k.Builds.Has(f.Build) {
		return f, nil
	}
	if err := from.get(ctx, f.Build, func(r io.Reader) error { return k.Builds.Import(f.Build, space.Reader(k.Dir, r)) }); err != nil {
		return nil, fmt.Errorf("its gVisor build %s: %w", f.Build, err)
	}
	return f, nil
}

// remotes lists the nodes first, which are nearer than the bucket.
func (k *Keeper) remotes(object *paddock.SandboxSnapshot) (remotes []remote) {
	if k.Peers != nil {
		for _, node := range holders(object, k.Node) {
			remotes = append(remotes, remote{"node " + node, func(ctx context.Context, build string, read func(io.Reader) error) error {
				if build != "" {
					return k.Peers.Fetch(ctx, node, object, nodeapi.PartBuild, read)
				}
				return k.Peers.Fetch(ctx, node, object, nodeapi.PartFiles, read)
			}})
		}
	}
	if k.Bucket != nil && object.Status.UploadedAt != nil {
		remotes = append(remotes, remote{"the bucket", func(ctx context.Context, build string, read func(io.Reader) error) error {
			if build != "" {
				return k.Bucket.Get(ctx, bucket.BuildKey(build), read)
			}
			return k.Bucket.Get(ctx, bucket.SnapshotKey(object.UID), read)
		}})
	}
	return remotes
}

// holders names the other nodes that have a snapshot or are taking it, shuffled to share the load.
func holders(object *paddock.SandboxSnapshot, self string) []string {
	nodes := slices.Clone(object.Status.Copies)
	if !object.Captured() {
		nodes = []string{object.Spec.Source.NodeName}
	}
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return slices.DeleteFunc(nodes, func(node string) bool { return node == self })
}
