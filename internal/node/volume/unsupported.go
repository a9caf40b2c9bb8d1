package volume

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const (
	notSupported      = "not supported on a Paddock node"
	noEmptyDirSubPath = "a Paddock node cannot mount part of an emptyDir"
)

// honoured lists, for the types that describe volumes, the fields that this package implements.
// Any other is refused, so a field that Kubernetes adds is never silently ignored. hostPath is
// left out on purpose: it is a hole in the sandbox.
var honoured = map[reflect.Type][]string{
	reflect.TypeFor[corev1.VolumeSource]():                      {"emptyDir", "configMap", "secret", "downwardAPI", "projected", "persistentVolumeClaim"},
	reflect.TypeFor[corev1.EmptyDirVolumeSource]():              {"medium", "sizeLimit"},
	reflect.TypeFor[corev1.ConfigMapVolumeSource]():             {"items", "defaultMode", "optional"},
	reflect.TypeFor[corev1.SecretVolumeSource]():                {"secretName", "items", "defaultMode", "optional"},
	reflect.TypeFor[corev1.DownwardAPIVolumeSource]():           {"items", "defaultMode"},
	reflect.TypeFor[corev1.ProjectedVolumeSource]():             {"sources", "defaultMode"},
	reflect.TypeFor[corev1.PersistentVolumeClaimVolumeSource](): {"claimName", "readOnly"},
	reflect.TypeFor[corev1.VolumeProjection]():                  {"configMap", "secret", "downwardAPI", "serviceAccountToken"},
	reflect.TypeFor[corev1.ConfigMapProjection]():               {"items", "optional"},
	reflect.TypeFor[corev1.SecretProjection]():                  {"items", "optional"},
	reflect.TypeFor[corev1.DownwardAPIProjection]():             {"items"},
	reflect.TypeFor[corev1.ServiceAccountTokenProjection]():     {"audience", "expirationSeconds", "path"},
	reflect.TypeFor[corev1.KeyToPath]():                         {"key", "path", "mode"},
	reflect.TypeFor[corev1.DownwardAPIVolumeFile]():             {"path", "fieldRef", "resourceFieldRef", "mode"},
	// A volume has no mounts beneath it, so read-only is always recursive.
	reflect.TypeFor[corev1.VolumeMount](): {"name", "readOnly", "recursiveReadOnly", "mountPath", "subPath", "subPathExpr", "mountPropagation"},
}

// Unsupported lists every kind of volume and every option in the Pod that a node does not honour.
func Unsupported(pod *corev1.Pod) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	errs = tooManySources(spec.Child("volumes"), pod.Spec.Volumes)
	emptyDirs := map[string]bool{}
	for i, v := range pod.Spec.Volumes {
		path := spec.Child("volumes").Index(i)
		errs = append(errs, unknownFields(path, reflect.ValueOf(v.VolumeSource))...)
		if v.VolumeSource == (corev1.VolumeSource{}) {
			errs = append(errs, field.Required(path, "a volume needs a source"))
		}
		if v.EmptyDir == nil {
			continue
		}
		emptyDirs[v.Name] = true
		if media := []corev1.StorageMedium{corev1.StorageMediumDefault, corev1.StorageMediumMemory}; !slices.Contains(media, v.EmptyDir.Medium) {
			errs = append(errs, field.NotSupported(path.Child("emptyDir", "medium"), v.EmptyDir.Medium, media))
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
	if len(c.VolumeDevices) > 0 {
		errs = append(errs, field.Forbidden(container.Child("volumeDevices"), notSupported))
	}
	for i, m := range c.VolumeMounts {
		path := container.Child("volumeMounts").Index(i)
		errs = append(errs, unknownFields(path, reflect.ValueOf(m))...)
		if ptr.Deref(m.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone {
			errs = append(errs, field.Forbidden(path.Child("mountPropagation"), notSupported))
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

// unknownFields finds the fields that are set, in v or below it, and are not honoured.
func unknownFields(path *field.Path, v reflect.Value) (errs field.ErrorList) {
	v = reflect.Indirect(v)
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			errs = append(errs, unknownFields(path.Index(i), v.Index(i))...)
		}
	}
	names := honoured[v.Type()]
	if names == nil {
		return errs
	}
	for f, value := range v.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous, value.IsZero():
		case slices.Contains(names, name):
			errs = append(errs, unknownFields(path.Child(name), value)...)
		default:
			errs = append(errs, field.Forbidden(path.Child(name), notSupported))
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
