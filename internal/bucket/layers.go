package bucket

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A node uploads only the layers that the bucket lacks, while the server may be removing those that
// no snapshot names. So each first says what it is about, and then looks at what the other has said: the
// node names its layers in a status and then looks for the marker, and the server puts the marker and
// then reads the statuses.

const (
	layers = "layers/"

	// collectingMarker is listed before every layer of its namespace.
	collectingMarker = "-collecting"
	// maxCollecting is about the longest that the marker holds up the namespace's uploads.
	maxCollecting = 3 * time.Second
)

// ErrCollecting means that layers of the namespace are being removed, which does not take long.
var ErrCollecting = errors.New("unused layers are being removed")

// LayersOf is the prefix of the keys of a namespace's layers, which end in their names.
func LayersOf(namespace string) string { return layers + namespace + "/" }

// Layers returns the names of a namespace's layers. Those that a status named before the call will stay.
func (b *Bucket) Layers(ctx context.Context, namespace string) ([]string, error) {
	names, err := b.layerNames(ctx, namespace)
	if slices.Contains(names, collectingMarker) {
		return nil, ErrCollecting
	}
	return names, err
}

func (b *Bucket) layerNames(ctx context.Context, namespace string) ([]string, error) {
	names, err := b.List(ctx, LayersOf(namespace))
	for i, key := range names {
		names[i] = path.Base(key)
	}
	return names, err
}

// NamespacesWithLayers lists them.
func (b *Bucket) NamespacesWithLayers(ctx context.Context) (sets.Set[string], error) {
	keys, err := b.List(ctx, layers)
	namespaces := sets.New[string]()
	for _, key := range keys {
		namespace, _, _ := strings.Cut(strings.TrimPrefix(key, layers), "/")
		namespaces.Insert(namespace)
	}
	return namespaces, err
}

// CollectLayers removes some of the layers of a namespace that needed does not return, and reports
// whether there may be more. needed may read from a cache unless it is asked to be sure. Calls for one
// namespace must not overlap, and one that fails must be repeated.
func (b *Bucket) CollectLayers(ctx context.Context, namespace string, needed func(sure bool) (sets.Set[string], error)) (more bool, _ error) {
	unused, err := b.layerNames(ctx, namespace)
	keepOnlyUnused := func(sure bool) error {
		names, err := needed(sure)
		// A bucket of files has an upload under a longer name until it is whole.
		unused = slices.DeleteFunc(unused, func(name string) bool { id, _, _ := strings.Cut(name, "."); return names.Has(id + ".layer") })
		return err
	}
	if err := errors.Join(err, keepOnlyUnused(false)); err != nil || len(unused) == 0 {
		return false, err
	}
	marker := LayersOf(namespace) + collectingMarker
	if err := b.Put(ctx, marker, func(io.Writer) error { return nil }); err != nil {
		return false, err
	}
	err = keepOnlyUnused(true)
	for end := time.Now().Add(maxCollecting); err == nil && len(unused) > 0 && time.Now().Before(end); unused = unused[1:] {
		if unused[0] != collectingMarker {
			err = b.Remove(ctx, LayersOf(namespace)+unused[0])
		}
	}
	return len(unused) > 0, errors.Join(err, b.Remove(ctx, marker))
}
