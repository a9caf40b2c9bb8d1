package volume

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/fieldpath"
	"k8s.io/utils/ptr"

	"paddock.dev/paddock/internal/node/podenv"
)

// unchanged, as an owner or group, leaves root's.
const unchanged = -1

type file struct {
	data []byte
	mode fs.FileMode
	uid  int
}

// files is a volume's contents, by path.
type files map[string]file

// asProjection restates a configMap, secret or downwardAPI volume as the projected one it equals.
func asProjection(v corev1.VolumeSource) *corev1.ProjectedVolumeSource {
	only := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	switch c, s, d := v.ConfigMap, v.Secret, v.DownwardAPI; {
	case c != nil:
		return only(c.DefaultMode, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: c.LocalObjectReference, Items: c.Items, Optional: c.Optional,
		}})
	case s != nil:
		return only(s.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			Name: s.SecretName, Items: s.Items, Optional: s.Optional,
		}})
	case d != nil:
		return only(d.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: d.Items}})
	}
	return v.Projected
}

// A reference is a projection's use of a ConfigMap or Secret.
type reference struct {
	objectKey
	items    []corev1.KeyToPath // none means every key
	optional bool
}

func referenceOf(source corev1.VolumeProjection, namespace string) (reference, bool) {
	if c := source.ConfigMap; c != nil {
		return reference{objectKey{configMap, namespace, c.Name}, c.Items, ptr.Deref(c.Optional, false)}, true
	}
	if s := source.Secret; s != nil {
		return reference{objectKey{secret, namespace, s.Name}, s.Items, ptr.Deref(s.Optional, false)}, true
	}
	return reference{}, false
}

// inputs is everything that the files of a Pod's volumes depend on.
type inputs struct {
	pod         *corev1.Pod
	allocatable corev1.ResourceList
	objects     map[objectKey]contents
	tokens      map[*corev1.ServiceAccountTokenProjection]*token
}

// render returns the files of a projection. Where two sources give one path, the later wins.
func (in inputs) render(p *corev1.ProjectedVolumeSource) (files, error) {
	out := files{}
	put := func(path string, data []byte, mode *int32, uid int) {
		bits := fs.FileMode(ptr.Deref(mode, ptr.Deref(p.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode))).Perm()
		if fsGroup(in.pod) != unchanged {
			bits |= 0o440
		}
		out[filepath.Clean(path)] = file{data: data, mode: bits, uid: uid}
	}
	for _, source := range p.Sources {
		var err error
		if ref, ok := referenceOf(source, in.pod.Namespace); ok {
			err = in.renderObject(ref, put)
		} else if source.DownwardAPI != nil {
			err = in.renderFields(source.DownwardAPI.Items, put)
		} else if spec := source.ServiceAccountToken; spec != nil {
			in.renderToken(spec, put)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// putFunc adds a file. A nil mode is the volume's default.
type putFunc func(path string, data []byte, mode *int32, uid int)

func (in inputs) renderObject(ref reference, put putFunc) error {
	data := in.objects[ref.objectKey]
	if data == nil && !ref.optional {
		return fmt.Errorf("%s not found", ref.objectKey)
	}
	if len(ref.items) == 0 {
		for key, value := range data {
			put(key, value, nil, unchanged)
		}
	}
	for _, item := range ref.items {
		if value, ok := data[item.Key]; ok {
			put(item.Path, value, item.Mode, unchanged)
		} else if !ref.optional {
			return fmt.Errorf("%s has no key %q", ref.objectKey, item.Key)
		}
	}
	return nil
}

func (in inputs) renderFields(items []corev1.DownwardAPIVolumeFile, put putFunc) (err error) {
	for _, item := range items {
		var value string
		if item.FieldRef != nil {
			value, err = fieldpath.ExtractFieldPathAsString(in.pod, item.FieldRef.FieldPath)
		} else {
			value, err = podenv.ResourceValue(in.pod, item.ResourceFieldRef, in.allocatable)
		}
		if err != nil {
			return fmt.Errorf("file %q: %w", item.Path, err)
		}
		put(item.Path, []byte(value), item.Mode, unchanged)
	}
	return nil
}

// renderToken hides a token from other users whenever the Pod says who needs to read it.
func (in inputs) renderToken(spec *corev1.ServiceAccountTokenProjection, put putFunc) {
	var mode *int32
	uid := soleUser(in.pod)
	if uid != unchanged || fsGroup(in.pod) != unchanged {
		mode = new(int32(0o600))
	}
	put(spec.Path, []byte(in.tokens[spec].value), mode, uid)
}

func podSecurity(pod *corev1.Pod) corev1.PodSecurityContext {
	return ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
}

func fsGroup(pod *corev1.Pod) int {
	return int(ptr.Deref(podSecurity(pod).FSGroup, unchanged))
}

// soleUser returns the runAsUser that all the Pod's containers have, or else unchanged.
func soleUser(pod *corev1.Pod) int {
	var users []int64
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		user := ptr.Deref(podSecurity(pod).RunAsUser, unchanged)
		if c.SecurityContext != nil {
			user = ptr.Deref(c.SecurityContext.RunAsUser, user)
		}
		users = append(users, user)
	}
	if users = slices.Compact(users); len(users) != 1 {
		return unchanged
	}
	return int(users[0])
}
