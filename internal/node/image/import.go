package image

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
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
	named := map[string]bool{}
	for _, desc := range candidates(index.Manifests) {
		tag := cmp.Or(desc.Annotations["io.containerd.image.name"], desc.Annotations["org.opencontainers.image.ref.name"])
		// A layout may give a bare tag, such as "latest", which names no repository.
		if !strings.ContainsAny(tag, "/:") || named[tag] {
			continue
		}
		named[tag] = true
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

// manifest returns the one for this platform that desc is or leads to.
func (a archive) manifest(desc v1.Descriptor) (*v1.Manifest, error) {
	desc, err := choose(desc, func(desc v1.Descriptor) (*v1.IndexManifest, error) {
		index := &v1.IndexManifest{}
		return index, a.decode(blobPath(desc), index)
	})
	if err != nil {
		return nil, err
	}
	manifest := &v1.Manifest{}
	if err := a.decode(blobPath(desc), manifest); err != nil {
		return nil, err
	}
	return manifest, checkKind(manifest)
}

func blobPath(desc v1.Descriptor) string {
	return path.Join("blobs", desc.Digest.Algorithm, desc.Digest.Hex)
}

// An archive gives the members of a tar file by name, without reading the ones not asked for.
type archive map[string]*io.SectionReader

func readArchive(file *os.File) (archive, error) {
	members, links := archive{}, map[string]string{}
	for r := tar.NewReader(file); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("not a whole, uncompressed tar file: %w", err)
		}
		name := path.Clean(header.Name)
		switch header.Typeflag {
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			members[name] = io.NewSectionReader(file, offset, header.Size)
		case tar.TypeSymlink: // how `docker save` repeats a layer
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			links[name] = path.Clean(header.Linkname)
		}
	}
	for name, target := range links {
		members[name] = members[target]
	}
	return members, nil
}

func (a archive) blob(name string) blob {
	return func() (io.ReadCloser, error) {
		member := a[path.Clean(name)]
		if member == nil {
			return nil, fmt.Errorf("archive is %w: it lacks %q", ErrCorrupt, name)
		}
		return io.NopCloser(io.NewSectionReader(member, 0, member.Size())), nil
	}
}

var digestInName = regexp.MustCompile(`([0-9a-f]{64})(\.json)?$`)

// document reads a small member, and checks it against the digest in its name if it has one.
func (a archive) document(name string) ([]byte, error) {
	r, err := a.blob(name)()
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(r, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxDocument {
		return nil, fmt.Errorf("%w: %q is over %d MiB", ErrTooLarge, name, maxDocument>>20)
	}
	if m := digestInName.FindStringSubmatch(name); m != nil && m[1] != fmt.Sprintf("%x", sha256.Sum256(raw)) {
		return nil, fmt.Errorf("%q is %w: its digest is not its name", name, ErrCorrupt)
	}
	return raw, nil
}

func (a archive) decode(name string, into any) error {
	raw, err := a.document(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return fmt.Errorf("%q is %w: %w", name, ErrCorrupt, err)
	}
	return nil
}
