package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Import adds the images of a `docker save` or OCI layout tar file, under the names that it gives
// them. Every namespace may use them. The layers of an image that the store has are not read.
func (s *Store) Import(ctx context.Context, archive string) ([]*Image, error) {
	images, err := s.importFile(ctx, archive)
	if err != nil {
		return nil, fmt.Errorf("importing %s: %w", archive, err)
	}
	return images, nil
}

func (s *Store) importFile(ctx context.Context, path string) ([]*Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	a, err := readArchive(file)
	if err != nil {
		return nil, err
	}
	contents, err := a.contents()
	if err != nil {
		return nil, err
	}
	var images []*Image
	for _, desc := range contents {
		if len(desc.RepoTags) == 0 {
			continue
		}
		img, err := s.importImage(ctx, a, desc)
		if err != nil {
			return nil, fmt.Errorf("image %q: %w", desc.RepoTags[0], err)
		}
		images = append(images, img)
	}
	if len(images) == 0 {
		return nil, errors.New("no image in it has a name; save it as REPOSITORY:TAG")
	}
	return images, nil
}

func (s *Store) importImage(ctx context.Context, a archive, desc tarball.Descriptor) (*Image, error) {
	var names []string
	for _, tag := range desc.RepoTags {
		ref, err := name.ParseReference(tag)
		if err != nil {
			return nil, fmt.Errorf("%w %q", ErrInvalidName, tag)
		}
		names = append(names, ref.Name())
	}
	raw, err := a.document(desc.Config)
	if err != nil {
		return nil, err
	}
	cfg, err := parseConfig(raw)
	if err != nil {
		return nil, err
	}
	id := cfg.id.String()
	unlock, err := s.unpacking.lock(ctx, id)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if _, err := s.Get(id); err != nil {
		var layers []blob
		for _, member := range desc.Layers {
			layers = append(layers, a.blob(member))
		}
		if err := s.install(ctx, cfg, layers); err != nil {
			return nil, err
		}
	}
	return s.remember(record{ID: id, Reference: names[0], Imported: true}, names...)
}

// contents lists the images of an archive of either kind, in the form of `docker save`.
func (a archive) contents() (images tarball.Manifest, err error) {
	if a["manifest.json"] != nil {
		err := a.decode("manifest.json", &images)
		return images, err
	}
	if a["index.json"] == nil {
		return nil, errors.New("neither a `docker save` archive nor an OCI layout")
	}
	var index v1.IndexManifest
	if err := a.decode("index.json", &index); err != nil {
		return nil, err
	}
	for _, desc := range index.Manifests {
		tag := cmp.Or(desc.Annotations["io.containerd.image.name"], desc.Annotations["org.opencontainers.image.ref.name"])
		// A layout may give a bare tag, such as "latest", which names no repository.
		if !strings.ContainsAny(tag, "/:") || !runsHere(desc) {
			continue
		}
		manifest, err := a.manifest(desc)
		if err != nil {
			return nil, fmt.Errorf("image %q: %w", tag, err)
		}
		img := tarball.Descriptor{RepoTags: []string{tag}, Config: blobPath(manifest.Config)}
		for _, layer := range manifest.Layers {
			img.Layers = append(img.Layers, blobPath(layer))
		}
		images = append(images, img)
	}
	return images, nil
}

// manifest follows desc through any indexes to the manifest for this platform.
func (a archive) manifest(desc v1.Descriptor) (*v1.Manifest, error) {
	if !desc.MediaType.IsIndex() {
		manifest := &v1.Manifest{}
		return manifest, a.decode(blobPath(desc), manifest)
	}
	var index v1.IndexManifest
	if err := a.decode(blobPath(desc), &index); err != nil {
		return nil, err
	}
	for _, child := range index.Manifests {
		if runsHere(child) {
			return a.manifest(child)
		}
	}
	return nil, fmt.Errorf("not built for %s", platform)
}

func runsHere(desc v1.Descriptor) bool {
	return desc.Platform == nil || desc.Platform.Satisfies(platform)
}

func blobPath(desc v1.Descriptor) string {
	return path.Join("blobs", desc.Digest.Algorithm, desc.Digest.Hex)
}
