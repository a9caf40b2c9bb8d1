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

// remote is somewhere that may have a snapshot.
type remote struct {
	name string
	// Each passes a part to read, given its name.
	getFiles, getBuild, getLayer getter
}

type getter = func(ctx context.Context, name string, read func(io.Reader) error) error

// fetch gets a snapshot, and its build of gVisor, from the first place that can give them whole.
func (k *Keeper) fetch(ctx context.Context, object *paddock.SandboxSnapshot) (*files, error) {
	if k.Peers != nil && isMove(object) && !object.Captured() {
		defer k.fetchAhead(ctx, object)()
	}
	var failures []error
	for _, from := range k.remotes(object) {
		f, err := k.fetchFrom(ctx, from, object, k.path(object.UID))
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

func (k *Keeper) fetchFrom(ctx context.Context, from remote, object *paddock.SandboxSnapshot, dir string) (f *files, err error) {
	err = from.getFiles(ctx, "", func(r io.Reader) (err error) {
		f, err = receive(r, dir, func(path string, size int64) error { return k.obtainLayer(ctx, from, object.Namespace, path, size) })
		return err
	})
	// The node will run that build as root, so the word of whoever has a copy is not enough.
	if err == nil && object.Captured() && f.Build != object.Status.Runtime {
		return nil, errors.Join(fmt.Errorf("it names the gVisor build %s, and was taken by %s", f.Build, object.Status.Runtime), os.RemoveAll(f.dir))
	}
	if err != nil || k.Builds.Has(f.Build) {
		return f, err
	}
	if object.Spec.Purpose == paddock.PurposeRecovery && !object.Captured() { // No object names a checkpoint's build.
		f.Build, f.FilesOnly, f.MemoryBytes = k.Builds.CurrentBuild(), true, 0
		return f, nil
	}
	k.importing.Lock()
	defer k.importing.Unlock()
	if k.Builds.Has(f.Build) {
		return f, nil
	}
	if err := from.getBuild(ctx, f.Build, func(r io.Reader) error { return k.Builds.Import(f.Build, space.Reader(k.Dir, r)) }); err != nil {
		return nil, fmt.Errorf("its gVisor build %s: %w", f.Build, err)
	}
	return f, nil
}

// remotes lists the nodes first, which are nearer than the bucket.
func (k *Keeper) remotes(object *paddock.SandboxSnapshot) (remotes []remote) {
	if k.Peers != nil {
		for _, node := range holders(object, k.Node) {
			remotes = append(remotes, k.peer(object, node, nodeapi.PartFiles))
		}
	}
	if k.Bucket != nil && object.Status.UploadedAt != nil {
		remotes = append(remotes, k.inBucket(object.Namespace, bucket.SnapshotKey(object.UID)))
	}
	return remotes
}

func (k *Keeper) inBucket(namespace, archive string) remote {
	get := func(key func(name string) string) getter {
		return func(ctx context.Context, name string, read func(io.Reader) error) error {
			return k.Bucket.Get(ctx, key(name), read)
		}
	}
	return remote{
		name:     "the bucket",
		getFiles: get(func(string) string { return archive }),
		getBuild: get(bucket.BuildKey),
		getLayer: get(func(name string) string { return bucket.LayersOf(namespace) + name }),
	}
}

func (k *Keeper) peer(object *paddock.SandboxSnapshot, node string, files nodeapi.Part) remote {
	get := func(part nodeapi.Part) getter {
		return func(ctx context.Context, _ string, read func(io.Reader) error) error {
			return k.Peers.Fetch(ctx, node, object, part, read)
		}
	}
	getLayer := func(ctx context.Context, name string, read func(io.Reader) error) error {
		return k.Peers.Fetch(ctx, node, object, nodeapi.Part(name), read)
	}
	return remote{name: "node " + node, getFiles: get(files), getBuild: get(nodeapi.PartBuild), getLayer: getLayer}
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
