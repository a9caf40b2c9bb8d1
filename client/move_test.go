package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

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

// A refusal is a 409, as the conflict of a write is, but to try again would only delay it.
func TestOnlyALostRaceIsTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.create("paused", paddock.CreateOptions{})
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("paused")))
	var reads, writes int
	verbs := paddock.New(interceptor.NewClient(f.Client, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			reads++
			return c.Get(ctx, key, obj, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if writes++; writes == 1 {
				return apierrors.NewConflict(agentsv1.Resource("sandboxes"), obj.GetName(), errors.New("it has changed"))
			}
			return c.Patch(ctx, obj, patch, opts...)
		},
	}))
	if _, err := verbs.Move(f.ctx, f.Key("paused"), paddock.MoveOptions{}); !apierrors.IsConflict(err) || reads != 1 {
		t.Errorf("moving a paused sandbox gave %v after %d reads, want a conflict after one", err, reads)
	}
	if _, err := verbs.Resume(f.ctx, f.Key("paused")); err != nil || writes < 2 {
		t.Errorf("a resume whose first write lost a race gave %v after %d writes", err, writes)
	}
}
