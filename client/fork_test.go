package client_test

import (
	"maps"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/testenv"
)

func TestForkMakesIndependentChildren(t *testing.T) {
	f := newFixture(t)
	f.apply("a", func(sb *agentsv1.Sandbox) {
		sb.Labels = map[string]string{agentsv1.SandboxTemplateRefHashLabel: "policy", agentsv1.SandboxClaimUIDLabel: "claim"}
		sb.Spec.PodTemplate.ObjectMeta.Labels = map[string]string{"app": "x"}
	})
	children, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{Count: 3})
	testenv.Must(t, err)
	if len(children) != 3 {
		t.Fatalf("the children are %v", children)
	}
	for _, entry := range children {
		child, pod := f.sandbox(entry.SandboxID), f.pod(entry.SandboxID)
		if !child.Is(agentsv1.SandboxConditionReady) || entry.NodeName != f.node.Name || entry.Address != pod.Status.PodIP {
			t.Errorf("%+v has status %+v", entry, child.Status)
		}
		if len(child.OwnerReferences) > 0 || child.Status.Origin.Sandbox != "a" || child.Status.Expiry.Time == nil || child.Status.Expiry.Action != agentsv1.ExpiryPause {
			t.Errorf("the child is %+v", child)
		}
		delete(pod.Labels, agentsv1.SandboxNameHashLabel)
		if want := map[string]string{"app": "x", agentsv1.SandboxTemplateRefHashLabel: "policy"}; !maps.Equal(pod.Labels, want) {
			t.Errorf("the child's Pod has labels %v, want %v", pod.Labels, want)
		}
	}
	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("a")))
	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key(children[0].SandboxID)))
	f.settles(2, 2, 0)
}

func TestPausedSourceStaysPaused(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("a")))
	_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{})
	testenv.Must(t, err)
	f.settles(2, 1, 1)
	if !f.sandbox("a").Is(agentsv1.SandboxConditionSuspended) {
		t.Error("the source is no longer paused")
	}
}

func TestCopyInProgressKeepsItsOriginal(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	f.create("witness", paddock.CreateOptions{})
	for _, name := range []string{"a", "witness"} {
		testenv.Must(t, f.verbs.Pause(f.ctx, f.Key(name)))
	}
	original := paddockv1.PendingSnapshot(f.sandbox("a"))
	f.node.HoldCaptures.Store(true)
	var caller errgroup.Group
	caller.Go(func() error {
		_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{})
		return err
	})
	f.settles(3, 1, 3)
	// By the time that the witness's snapshot has been collected, the original has had its turn.
	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("a")))
	testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("witness")))
	f.settles(1, 1, 2)
	testenv.Must(t, f.Client.Get(f.ctx, f.Key(original), &paddockv1.SandboxSnapshot{}))

	f.node.HoldCaptures.Store(false)
	testenv.Must(t, f.node.Sync(f.ctx))
	testenv.Must(t, caller.Wait())
	f.settles(1, 1, 0)
}

func TestFailedForkLeavesNoChild(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	for _, tc := range []struct {
		opts         paddock.ForkOptions
		capacity     int32
		failCaptures bool
		code         int32
		cause        string
	}{
		{opts: paddock.ForkOptions{Count: -1}, code: 400, cause: "count"},
		{opts: paddock.ForkOptions{Lease: -1}, code: 400, cause: "ttlSeconds"},
		{opts: paddock.ForkOptions{Lease: 25 * time.Hour}, code: 400, cause: "maximum of 24h"},
		{opts: paddock.ForkOptions{Count: 1 << 30}, code: 400, cause: "limit of 4"},
		{opts: paddock.ForkOptions{Count: 4}, capacity: 3, code: 409, cause: "Insufficient memory"},
		{opts: paddock.ForkOptions{Count: 2}, failCaptures: true, code: 500, cause: "no space left"},
	} {
		f.node.Capacity.Store(tc.capacity)
		f.node.FailCaptures.Store(tc.failCaptures)
		_, err := f.verbs.Fork(f.ctx, f.Key("a"), tc.opts)
		wantStatus(t, err, tc.code, tc.cause)
		if n := f.count(&agentsv1.SandboxList{}); n != 1 {
			t.Fatalf("%q left %d children", tc.cause, n-1)
		}
		f.settles(1, 1, 0)
	}
}

func TestDeletedChildIsNotMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	f.node.HoldCaptures.Store(true)
	var caller errgroup.Group
	caller.Go(func() error {
		_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{Count: 2})
		return err
	})
	f.settles(3, 3, 1)
	var all agentsv1.SandboxList
	f.count(&all)
	testenv.Must(t, f.Client.Delete(f.ctx, &all.Items[2]))
	wantStatus(t, caller.Wait(), 409, "1 of 2 children")
	f.settles(1, 1, 0)
}

func TestForkRefusesAWritableClaim(t *testing.T) {
	f := newFixture(t)
	f.apply("a", func(sb *agentsv1.Sandbox) {
		sb.Spec.VolumeClaimTemplates = []agentsv1.PersistentVolumeClaimTemplate{{
			Name: "data",
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			},
		}}
	})
	_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{})
	wantStatus(t, err, 409, `volume "data"`)
}
