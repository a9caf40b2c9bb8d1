package client_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/testenv"
	"paddock.dev/paddock/internal/testenv/fakenode"
)

func TestCreateAndDelete(t *testing.T) {
	f := newFixture(t)
	sb := f.create("a", paddock.CreateOptions{})
	pod := f.pod("a")
	if c := pod.Spec.Containers[0]; c.Image != paddockv1.BaseImage || !slices.Equal(c.Command, []string{"sleep", "infinity"}) {
		t.Errorf("the Pod runs %v in %s", c.Command, c.Image)
	}
	if sb.Status.PodUID != pod.UID || sb.Status.NodeName != f.node.Name {
		t.Errorf("status is %+v", sb.Status)
	}
	_, err := f.verbs.Create(f.ctx, f.Key("a"), paddock.CreateOptions{})
	wantStatus(t, err, 409, "already exists")

	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("a")))
	if f.pod("a") != nil {
		t.Error("Delete returned before the Pod was gone")
	}
	wantStatus(t, f.verbs.Delete(f.ctx, f.Key("a")), 404, `"a"`)
}

func TestFailedCreateNamesTheCauseAndLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.create("first", paddock.CreateOptions{})
	for _, tc := range []struct {
		opts     paddock.CreateOptions
		capacity int32
		code     int32
		cause    string
	}{
		{opts: paddock.CreateOptions{Image: fakenode.MissingImage}, code: 400, cause: "ErrImagePull: manifest unknown"},
		{opts: paddock.CreateOptions{Command: []string{fakenode.MissingCommand}}, code: 400, cause: "no-such-command: not found"},
		{opts: paddock.CreateOptions{Env: []corev1.EnvVar{{Name: "a=b"}}}, code: 400, cause: "env[0].name"},
		{opts: paddock.CreateOptions{Snapshot: "nope"}, code: 404, cause: `"nope"`},
		{opts: paddock.CreateOptions{Snapshot: "nope", Image: "x"}, code: 400, cause: "takes its image"},
		{opts: paddock.CreateOptions{TTL: -1}, code: 400, cause: "negative"},
		{opts: paddock.CreateOptions{Template: "nope", Command: []string{"x"}}, code: 400, cause: "takes its snapshot, command"},
		{opts: paddock.CreateOptions{TTL: time.Hour, Lease: paddock.Lease{Duration: time.Hour}}, code: 400, cause: "either"},
		{capacity: 1, code: 409, cause: "Insufficient memory"},
	} {
		f.node.Capacity.Store(tc.capacity)
		_, err := f.verbs.Create(f.ctx, f.Key("bad"), tc.opts)
		wantStatus(t, err, tc.code, tc.cause)
		if n := f.count(&agentsv1.SandboxList{}); n != 1 || f.pod("bad") != nil {
			t.Fatalf("%q left a Sandbox or a Pod behind", tc.cause)
		}
	}
}

func TestQuotaRefusesCreateAndFork(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	limit := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}
	quota := &corev1.ResourceQuota{ObjectMeta: f.Meta("quota"), Spec: corev1.ResourceQuotaSpec{Hard: limit}}
	testenv.Must(t, f.Client.Create(f.ctx, quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: limit, Used: limit}
	testenv.Must(t, f.Client.Status().Update(f.ctx, quota))
	f.awaitRefusal(&corev1.Pod{ObjectMeta: f.Meta("probe"), Spec: f.sandbox("a").Spec.PodTemplate.Spec})

	_, err := f.verbs.Create(f.ctx, f.Key("b"), paddock.CreateOptions{})
	wantStatus(t, err, 403, "exceeded quota")
	_, err = f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{Count: 2})
	wantStatus(t, err, 403, "exceeded quota")
	f.settles(1, 1, 0)
}

func TestSnapshotOutlivesItsSource(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{Image: "example.test/app", Labels: map[string]string{"team": "x"}})
	result, err := f.verbs.Snapshot(f.ctx, f.Key("a"), paddock.SnapshotOptions{Name: "golden"})
	testenv.Must(t, err)
	if result.Name != "golden" || result.Spec.Source.NodeName != f.node.Name {
		t.Errorf("the result is %+v", result)
	}
	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("a")))

	sb := f.create("b", paddock.CreateOptions{Snapshot: "golden"})
	pod := f.pod("b")
	if pod.Annotations[paddockv1.SnapshotAnnotation] != "golden" || pod.Spec.Containers[0].Image != "example.test/app" || sb.Labels["team"] != "x" {
		t.Errorf("the copy has labels %v and Pod %+v", sb.Labels, pod)
	}
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("b")))
	f.resume("b")
	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("b")))
	f.settles(0, 0, 1)
}

func TestFailedSnapshotFreesItsName(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	_, err := f.verbs.Snapshot(f.ctx, f.Key("a"), paddock.SnapshotOptions{Name: "Not/valid"})
	wantStatus(t, err, 400, "cannot name a snapshot")
	_, err = f.verbs.Snapshot(f.ctx, f.Key("nope"), paddock.SnapshotOptions{})
	wantStatus(t, err, 404, `"nope"`)
	f.node.FailCaptures.Store(true)
	_, err = f.verbs.Snapshot(f.ctx, f.Key("a"), paddock.SnapshotOptions{Name: "s"})
	wantStatus(t, err, 500, "no space left")
	f.settles(1, 1, 0)
}
