package volume

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestLimits(t *testing.T) {
	projected := func(sources int) *corev1.Pod {
		v := corev1.Volume{Projected: &corev1.ProjectedVolumeSource{Sources: slices.Repeat([]corev1.VolumeProjection{{}}, sources)}}
		return &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{v}}}
	}
	if at, past := Unsupported(projected(maxSources-1)), Unsupported(projected(maxSources)); len(at) != 0 || len(past) != 1 {
		t.Errorf("at the limit of sources: %v, and past it: %v", at, past)
	}

	var names corev1.DownwardAPIProjection
	for i := range maxProjectedBytes/blockBytes + 1 {
		names.Items = append(names.Items, corev1.DownwardAPIVolumeFile{Path: fmt.Sprint(i), FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}})
	}
	s := &Set{m: &Manager{}, dir: t.TempDir(), projections: map[string]*corev1.ProjectedVolumeSource{"v": {Sources: []corev1.VolumeProjection{{DownwardAPI: &names}}}}}
	s.pod.Store(&corev1.Pod{})
	if err := s.writeFiles(); !errors.Is(err, errTooMuchProjected) {
		t.Errorf("past the limit of bytes: %v", err)
	}
}
