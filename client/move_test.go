package client_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/testenv"
)

func TestAMoveThatCannotBeginLeavesThePodAlone(t *testing.T) {
	f := newFixture(t)
	f.create("free", paddock.CreateOptions{})
	f.create("paused", paddock.CreateOptions{})
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("paused")))
	f.apply("anchored", func(sb *agentsv1.Sandbox) {
		spec := &sb.Spec.PodTemplate.Spec
		spec.Volumes = []corev1.Volume{{Name: "data", PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}
		spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	})
	before := f.pod("free").UID
	for _, tc := range []struct {
		sandbox, to string
		is          func(error) bool
		cause       string
	}{
		{"free", f.node.Name, func(err error) bool { return err == nil }, ""},
		{"free", "*", apierrors.IsBadRequest, "cannot name a node"},
		{"free", "", apierrors.IsConflict, "no other Paddock node"},
		{"free", "absent", apierrors.IsConflict, `no Paddock node named "absent"`},
		{"anchored", "", apierrors.IsConflict, `volume "data" is a writable PersistentVolumeClaim`},
		{"paused", "", apierrors.IsConflict, "not running"},
		{"absent", "", apierrors.IsNotFound, ""},
	} {
		_, err := f.verbs.Move(f.ctx, f.Key(tc.sandbox), paddock.MoveOptions{To: tc.to})
		if !tc.is(err) || !strings.Contains(fmt.Sprint(err), tc.cause) {
			t.Errorf("moving %s to %q: got %v, want %q", tc.sandbox, tc.to, err, tc.cause)
		}
	}
	if after := f.pod("free").UID; after != before {
		t.Errorf("its Pod was %s and is %s", before, after)
	}
}
