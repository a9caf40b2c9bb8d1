package client_test

import (
	"context"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/testenv"
)

func TestRepeatedPausesEachRestoreTheirOwnSnapshot(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	seen := map[string]bool{"": true}
	for range 3 {
		for range 2 {
			testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("a")))
		}
		pending := paddockv1.PendingSnapshot(f.sandbox("a"))
		if seen[pending] || f.pod("a") != nil {
			t.Fatalf("after a pause, %q is pending and the Pod is %v", pending, f.pod("a"))
		}
		seen[pending] = true
		if first, again := f.resume("a"), f.resume("a"); first.Status.PodUID != again.Status.PodUID {
			t.Fatal("a second resume replaced the Pod")
		}
		if from := f.pod("a").Annotations[paddockv1.SnapshotAnnotation]; from != pending {
			t.Fatalf("the Pod started from %q, want %q", from, pending)
		}
	}
	f.settles(1, 1, 0)
	if f.sandbox("a").Is(agentsv1.SandboxConditionStateLost) {
		t.Error("StateLost is True")
	}
}

func TestFailedPauseLeavesTheSandboxRunning(t *testing.T) {
	f := newFixture(t)
	before := f.create("a", paddock.CreateOptions{})
	f.node.FailCaptures.Store(true)
	wantStatus(t, f.verbs.Pause(f.ctx, f.Key("a")), 500, "no space left")
	after, err := f.verbs.WaitReady(f.ctx, f.Key("a"), nil)
	testenv.Must(t, err)
	if after.Status.PodUID != before.Status.PodUID {
		t.Error("the Pod was replaced")
	}
	f.settles(1, 1, 0)
	f.node.FailCaptures.Store(false)
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("a")))
}

func TestFailedRestoreKeepsTheSnapshotForTheNextResume(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("a")))
	pending := paddockv1.PendingSnapshot(f.sandbox("a"))
	f.node.FailRestores.Store(true)
	for range 2 {
		_, err := f.verbs.Resume(f.ctx, f.Key("a"))
		wantStatus(t, err, 500, "the image is unreadable")
	}
	f.node.FailRestores.Store(false)
	f.resume("a")
	if from := f.pod("a").Annotations[paddockv1.SnapshotAnnotation]; from != pending {
		t.Errorf("the Pod started from %q, want %q", from, pending)
	}
}

func TestMissingSnapshotIsNeverAColdStart(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("a")))
	pending := paddockv1.PendingSnapshot(f.sandbox("a"))
	f.stopControllers()
	testenv.Must(t, f.Client.Delete(f.ctx, &paddockv1.SandboxSnapshot{ObjectMeta: f.Meta(pending)}))
	f.startControllers()
	_, err := f.verbs.Resume(f.ctx, f.Key("a"))
	wantStatus(t, err, 404, pending)
	f.settles(1, 0, 0)
}

func TestPauseIsFinishedAfterItsCallerAndTheServerDie(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	f.node.HoldCaptures.Store(true)
	ctx, die := context.WithCancel(f.ctx)
	var caller errgroup.Group
	caller.Go(func() error { return f.verbs.Pause(ctx, f.Key("a")) })
	f.settles(1, 1, 1)
	die()
	if caller.Wait() == nil {
		t.Fatal("Pause returned before the capture had ended")
	}
	f.stopControllers()
	f.node.HoldCaptures.Store(false)
	testenv.Must(t, f.node.Sync(f.ctx))
	f.startControllers()
	f.settles(1, 0, 1)
}

func TestPausesAndResumesRace(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			for range 4 {
				if err := f.verbs.Pause(f.ctx, f.Key("a")); err != nil {
					return err
				}
				// A resume may be overtaken by the next pause.
				if _, err := f.verbs.Resume(f.ctx, f.Key("a")); err != nil && !apierrors.IsConflict(err) {
					return err
				}
			}
			return nil
		})
	}
	testenv.Must(t, group.Wait())
	if sb := f.resume("a"); sb.Is(agentsv1.SandboxConditionStateLost) || f.pod("a").Annotations[paddockv1.SnapshotAnnotation] == "" {
		t.Errorf("memory was lost: %+v", sb.Status)
	}
	f.settles(1, 1, 0)
}

func TestPlainSuspensionDropsMemory(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	testenv.Must(t, f.verbs.Pause(f.ctx, f.Key("a")))
	suspend := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"operatingMode":"Suspended"}}`))
	testenv.Must(t, f.Client.Patch(f.ctx, f.resume("a"), suspend))
	f.settles(1, 0, 0)
	wantStatus(t, f.verbs.Pause(f.ctx, f.Key("a")), 409, "without its memory")
	if sb := f.resume("a"); f.pod("a").Annotations[paddockv1.SnapshotAnnotation] != "" || sb.Is(agentsv1.SandboxConditionStateLost) {
		t.Errorf("want a quiet cold start, got %+v", sb.Status)
	}
}

func TestOrdinaryKubeletHasNoMemoryVerbs(t *testing.T) {
	f := newFixture(t)
	kubelet := &corev1.Node{Name: "kubelet-" + f.Namespace}
	testenv.Must(t, f.Client.Create(f.ctx, kubelet))
	f.apply("a", func(sb *agentsv1.Sandbox) { sb.Spec.PodTemplate.Spec.NodeName = kubelet.Name })

	wantStatus(t, f.verbs.Pause(f.ctx, f.Key("a")), 409, "ordinary kubelet")
	_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{})
	wantStatus(t, err, 409, "ordinary kubelet")
	_, err = f.verbs.Snapshot(f.ctx, f.Key("a"), paddock.SnapshotOptions{})
	wantStatus(t, err, 409, "ordinary kubelet")
	f.settles(1, 1, 0)
}
