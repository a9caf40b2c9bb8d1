package volume

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// maxSources bounds a Pod's volumes and projected sources, each of which may take a watch or a token.
	maxSources = 1024
	// maxProjectedBytes bounds the files that the node writes for a Pod, outside all of the Pod's own
	// limits. A short spec can name one large key many times.
	maxProjectedBytes = 64 << 20
	blockBytes        = 4096
)

var errTooMuchProjected = fmt.Errorf("a Pod's ConfigMap, Secret and projected volumes may hold %d MiB in all", maxProjectedBytes>>20)

// size counts an empty file as a block.
func (all files) size() (bytes int) {
	for _, f := range all {
		bytes += max(len(f.data), blockBytes)
	}
	return bytes
}

func tooManySources(path *field.Path, volumes []corev1.Volume) field.ErrorList {
	n := len(volumes)
	for _, v := range volumes {
		if v.Projected != nil {
			n += len(v.Projected.Sources)
		}
	}
	if n > maxSources {
		return field.ErrorList{field.TooMany(path, n, maxSources)}
	}
	return nil
}
