package image

import (
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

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
