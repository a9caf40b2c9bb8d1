package volume

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const noEmptyDirSubPath = "a Paddock node cannot mount part of an emptyDir"

// Unsupported lists the values that a node does not honour, in the fields of volumes and mounts that
// package pods admits.
func Unsupported(pod *corev1.Pod) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	errs = tooManySources(spec.Child("volumes"), pod.Spec.Volumes)
	emptyDirs := map[string]bool{}
	for i, v := range pod.Spec.Volumes {
		if v.EmptyDir == nil {
			continue
		}
		emptyDirs[v.Name] = true
		if media := []corev1.StorageMedium{corev1.StorageMediumDefault, corev1.StorageMediumMemory}; !slices.Contains(media, v.EmptyDir.Medium) {
			errs = append(errs, field.NotSupported(spec.Child("volumes").Index(i).Child("emptyDir", "medium"), v.EmptyDir.Medium, media))
		}
	}
	for i := range pod.Spec.InitContainers {
		errs = append(errs, unsupportedMounts(spec.Child("initContainers").Index(i), &pod.Spec.InitContainers[i], emptyDirs)...)
	}
	for i := range pod.Spec.Containers {
		errs = append(errs, unsupportedMounts(spec.Child("containers").Index(i), &pod.Spec.Containers[i], emptyDirs)...)
	}
	return errs
}

func unsupportedMounts(container *field.Path, c *corev1.Container, emptyDirs map[string]bool) (errs field.ErrorList) {
	for i, m := range c.VolumeMounts {
		path := container.Child("volumeMounts").Index(i)
		if ptr.Deref(m.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone {
			errs = append(errs, field.Forbidden(path.Child("mountPropagation"), "not supported"))
		}
		if emptyDirs[m.Name] && m.SubPath != "" {
			errs = append(errs, field.Forbidden(path.Child("subPath"), noEmptyDirSubPath))
		}
		if emptyDirs[m.Name] && m.SubPathExpr != "" {
			errs = append(errs, field.Forbidden(path.Child("subPathExpr"), noEmptyDirSubPath))
		}
	}
	return errs
}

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
