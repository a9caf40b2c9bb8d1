package snapshot

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestOverQuota(t *testing.T) {
	type snaps = []paddockv1.SandboxSnapshot
	quota := func(name corev1.ResourceName, limits ...string) (all []corev1.ResourceQuota) {
		for _, limit := range limits {
			all = append(all, corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(limit)}}})
		}
		return all
	}
	taken := func(purpose paddockv1.SnapshotPurpose, size int64) (snap paddockv1.SandboxSnapshot) {
		snap.Spec.Purpose, snap.Spec.Source, snap.Status.SizeBytes = purpose, &paddockv1.SnapshotSource{}, size
		return snap
	}
	named := taken(paddockv1.PurposeNamed, 1<<20)
	failed, waiting := named, named
	failed.Status.Conditions, waiting.Spec.Source = []metav1.Condition{{Type: "Ready", Status: "False"}}, nil
	for name, tc := range map[string]struct {
		quotas []corev1.ResourceQuota
		snaps  snaps
		want   string
	}{
		"below the default":   {quota(corev1.ResourcePods, "0"), slices.Repeat(snaps{named}, defaultQuotaCount-1), ""},
		"the default count":   {nil, slices.Repeat(snaps{named}, defaultQuotaCount), "10k of 10k paddock.dev/snapshots"},
		"the default bytes":   {nil, snaps{taken(paddockv1.PurposeNamed, 1<<40)}, "1Ti of 1Ti paddock.dev/snapshot-bytes"},
		"raised":              {quota(paddockv1.ResourceSnapshotBytes, "2Ti"), snaps{taken(paddockv1.PurposeNamed, 1<<40)}, ""},
		"the strictest":       {quota(paddockv1.ResourceSnapshots, "5", "2", "9"), snaps{named, named}, "2 of 2"},
		"none allowed":        {quota(paddockv1.ResourceSnapshots, "0"), nil, "0 of 0"},
		"what does not count": {quota(paddockv1.ResourceSnapshots, "1"), snaps{failed, waiting, taken(paddockv1.PurposePause, 1<<41), taken(paddockv1.PurposeFork, 1)}, ""},
	} {
		got := overQuota(tc.quotas, tc.snaps)
		if (got == nil) != (tc.want == "") || got != nil && !strings.Contains(got.message, tc.want) {
			t.Errorf("%s: got %+v, want %q", name, got, tc.want)
		}
	}
}
