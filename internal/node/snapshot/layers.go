package snapshot

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/storage/space"
)

func (m *manifest) layerNames() []string { return slices.Sorted(maps.Keys(m.Layers)) }

func (f *files) verifyLayers() error {
	for name := range f.Layers {
		if err := layer.Verify(filepath.Join(f.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// addLayers makes a snapshot's layers known to the node. fresh says that any new one was just written.
func (k *Keeper) addLayers(namespace string, f *files, fresh bool) error {
	for name := range f.Layers {
		if err := k.Layers.Add(namespace, filepath.Join(f.dir, name), fresh); err != nil {
			return err
		}
	}
	return nil
}

// obtainLayer puts a layer at path, and fetches it only if the node does not have it.
func (k *Keeper) obtainLayer(ctx context.Context, from remote, namespace, path string, size int64) error {
	name := filepath.Base(path)
	unlock, err := k.fetchingLayers.lock(ctx, namespace+"/"+name)
	if err != nil {
		return err
	}
	defer unlock()
	if k.Layers.Link(namespace, path) {
		return nil
	}
	if err := space.Check(k.Dir, size); err != nil {
		return err
	}
	if err := from.getLayer(ctx, name, func(r io.Reader) error { return layer.Receive(path, space.Reader(k.Dir, r), size) }); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Fetched a layer", "namespace", namespace, "layer", name, "from", from.name, "bytes", size)
	return k.Layers.Add(namespace, path, true)
}

// sendLayer fails before the end if the layer is damaged.
func (f *files) sendLayer(w io.Writer, name string) error {
	if _, ok := f.Layers[name]; !ok {
		return fmt.Errorf("it has no layer %q", name)
	}
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return layer.Copy(w, file, name)
}
