package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"paddock.dev/paddock/internal/storage/space"
)

const parallelDownloads = 3

// pull asks the registry what ref is, fetches that if need be, and records that who may use it.
func (s *Store) pull(ctx context.Context, ref name.Reference, who identity, p *progress) (_ *Image, err error) {
	repo := ref.Context()
	defer func() { err = explain(err, repo.RegistryStr()) }()
	desc, get, err := resolve(ctx, ref, who)
	if err != nil {
		return nil, err
	}
	remote, err := imageIn(desc, func(digest v1.Hash) (*descriptor, error) { return get(repo.Digest(digest.String())) })
	if err != nil {
		return nil, err
	}
	manifest, err := remote.Manifest()
	if err != nil {
		return nil, err
	}
	if err := checkKind(manifest); err != nil {
		return nil, err
	}
	id := manifest.Config.Digest.String()
	unlock, err := s.unpacking.lock(ctx, repo.Name()+" "+id)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !s.pulledFrom(repo, id) {
		if err := s.fetch(ctx, remote, manifest, p); err != nil {
			return nil, err
		}
	}
	r := record{ID: id, Reference: repo.Digest(desc.Digest.String()).Name(), Public: who.anonymous()}
	if !r.Public {
		r.Namespaces = []string{who.namespace}
	}
	return s.remember(r, ref.Name(), r.Reference)
}

// pulledFrom reports whether repo has already served the layers of an image. Having them from
// elsewhere is not enough: anyone can publish a manifest that names a private image's digests.
func (s *Store) pulledFrom(repo name.Repository, id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.names {
		if r.ID == id && strings.HasPrefix(r.Reference, repo.Name()+"@") {
			s.use(r)
			return true
		}
	}
	return false
}

// fetch downloads an image's layers a few at a time, and unpacks each as its turn comes.
func (s *Store) fetch(ctx context.Context, remote v1.Image, manifest *v1.Manifest, p *progress) error {
	total, err := downloadSize(manifest, s.limits.bytes)
	if err != nil {
		return err
	}
	if err := space.Check(s.dir, total); err != nil {
		return err
	}
	raw, err := remote.RawConfigFile()
	if err != nil {
		return err
	}
	cfg, err := parseConfig(raw)
	if err != nil {
		return err
	}
	if cfg.id != manifest.Config.Digest {
		return fmt.Errorf("configuration is %w: its digest is not %s", ErrCorrupt, manifest.Config.Digest)
	}
	layers, err := remote.Layers()
	if err != nil {
		return err
	}
	spool, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(spool)
	p.total.Store(total)

	var downloads sync.WaitGroup
	defer downloads.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan func(), len(layers))
	blobs := make([]blob, len(layers))
	for i, layer := range layers {
		path, done := filepath.Join(spool, strconv.Itoa(i)), make(chan error, 1)
		queue <- func() { done <- download(ctx, layer, path, p) }
		blobs[i] = func() (io.ReadCloser, error) {
			if err := <-done; err != nil {
				return nil, err
			}
			defer os.Remove(path)
			return os.Open(path)
		}
	}
	close(queue)
	for range parallelDownloads {
		downloads.Go(func() {
			for next := range queue {
				next()
			}
		})
	}
	return s.install(ctx, cfg, blobs)
}

// downloadSize adds up the layers. The registry client holds each blob to its declared size.
func downloadSize(manifest *v1.Manifest, limit int64) (total int64, err error) {
	if size := manifest.Config.Size; size < 0 || size > maxDocument {
		return 0, fmt.Errorf("%w: its configuration is over %d MiB", ErrTooLarge, maxDocument>>20)
	}
	for _, layer := range manifest.Layers {
		if layer.Size < 0 || layer.Size > limit-total {
			return 0, errOverLimits
		}
		total += layer.Size
	}
	return total, nil
}

func download(ctx context.Context, layer v1.Layer, path string, p *progress) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	body, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.TeeReader(contextReader{ctx, space.Reader(filepath.Dir(path), body)}, p))
	return errors.Join(err, file.Close())
}

// maxIndexes bounds how many indexes are read for one image, since they can nest.
const maxIndexes = 16

var errOtherPlatform = fmt.Errorf("not built for %s", platform)

// choose follows desc through any indexes to the manifest for this platform. The registry client's
// own choice takes the first variant, whatever CPU that needs, and a missing platform for amd64.
func choose(desc v1.Descriptor, open func(v1.Descriptor) (*v1.IndexManifest, error)) (v1.Descriptor, error) {
	for queue, opened := []v1.Descriptor{desc}, 0; len(queue) > 0; opened++ {
		if !queue[0].MediaType.IsIndex() {
			return queue[0], nil
		}
		if opened == maxIndexes {
			return desc, fmt.Errorf("%w: it has over %d indexes", ErrTooLarge, maxIndexes)
		}
		index, err := open(queue[0])
		if err != nil {
			return desc, err
		}
		queue = append(candidates(index.Manifests), queue[1:]...)
	}
	return desc, errOtherPlatform
}

// candidates returns the entries of an index that may run here, the best first.
func candidates(entries []v1.Descriptor) []v1.Descriptor {
	entries = slices.DeleteFunc(slices.Clone(entries), func(d v1.Descriptor) bool {
		known := d.MediaType.IsImage() || d.MediaType.IsIndex()
		return !known || !isImageConfig(types.MediaType(d.ArtifactType)) || d.Platform != nil && !d.Platform.Satisfies(platform)
	})
	rank := func(d v1.Descriptor) int {
		switch {
		case d.Platform == nil:
			return 2
		case slices.Contains([]string{"", "v1", "v8"}, d.Platform.Variant): // Any amd64, or any arm64.
			return 0
		}
		return 1
	}
	slices.SortStableFunc(entries, func(a, b v1.Descriptor) int { return rank(a) - rank(b) })
	return entries
}

func isImageConfig(kind types.MediaType) bool {
	return kind == "" || kind.IsConfig() || kind == "application/octet-stream" // As early Docker wrote.
}

// checkKind refuses the other things that registries hold, such as charts and signatures.
func checkKind(manifest *v1.Manifest) error {
	if kind := manifest.Config.MediaType; !isImageConfig(kind) {
		return fmt.Errorf("not a container image: its configuration has the media type %.100q", kind)
	}
	return nil
}
