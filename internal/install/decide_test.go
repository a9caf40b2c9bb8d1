package install

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// step changes the observed, and says what the operator then does and reports: the phase, the target
// and observed versions, and the conditions that hold.
type step struct {
	change func(*paddockv1.Installation, *facts)
	do     action
	want   string
}

func summarize(s paddockv1.InstallationStatus) string {
	words := []string{string(s.Phase), s.TargetVersion + "/" + s.ObservedVersion}
	for _, c := range s.Conditions {
		if c.Status == metav1.ConditionTrue {
			words = append(words, c.Type[:1]+":"+c.Reason)
		}
	}
	return strings.Join(words, " ")
}

func TestDecide(t *testing.T) {
	type inst = paddockv1.Installation
	up := rollout{available: true}
	ready := func(_ *inst, f *facts) { f.applied, f.server, f.node = true, up, up }
	to := func(version string) func(*inst, *facts) {
		return func(_ *inst, f *facts) { f.Release, f.applied = Release{version, "image:" + version}, false }
	}
	deleted := func(i *inst, f *facts) { i.DeletionTimestamp, f.remaining = &metav1.Time{}, "removing" }
	installed := []step{
		{to("v1.0.0"), apply, "Deploying v1.0.0/ P:DeployStarted"},
		{ready, applyAndPrune, "Deployed v1.0.0/v1.0.0 A:DeployCompleted"},
	}
	after := func(steps ...step) []step { return append(installed[:2:2], steps...) }

	for name, steps := range map[string][]step{
		"a new version continues an install": {installed[0], {to("v0.9.0"), apply, "Deploying v0.9.0/ P:DeployStarted"}},
		"others' objects hold an install": {
			{func(_ *inst, f *facts) { f.Version, f.foreign = "v1.0.0", []string{"x"} }, hold, "Deploying v1.0.0/ P:DeployStarted D:ObjectsExist"},
			{func(_ *inst, f *facts) { f.foreign = nil }, apply, "Deploying v1.0.0/ P:DeployStarted"},
		},
		"another controller stops it": {
			{func(_ *inst, f *facts) { f.Version, f.otherController = "v1.0.0", "x" }, hold, "Error / D:OtherController"},
			{func(_ *inst, f *facts) { f.otherController = "" }, apply, "Deploying v1.0.0/ P:DeployStarted"},
		},
		"unready later": after(
			step{func(_ *inst, f *facts) { f.server.waiting = "one of two" }, apply, "Deployed v1.0.0/v1.0.0 A:WorkloadUnready D:WorkloadUnready"},
			step{func(_ *inst, f *facts) { f.server.available = false }, apply, "Deployed v1.0.0/v1.0.0 D:WorkloadUnready"},
			installed[1],
		),
		"a changed spec prunes only once it is rolled out": after(
			step{func(i *inst, f *facts) { i.Generation++; f.applied = false }, apply, "Deployed v1.0.0/v1.0.0 A:SpecChanged P:SpecChanged"},
			step{func(_ *inst, f *facts) { f.applied, f.node.waiting = true, "old" }, apply, "Deployed v1.0.0/v1.0.0 A:SpecChanged P:SpecChanged"},
			installed[1],
		),
		"upgrade": after(
			step{to("v1.10.0"), apply, "Upgrading v1.10.0/v1.0.0 A:UpgradeStarted P:UpgradeStarted"},
			step{func(_ *inst, f *facts) { f.node.problem = "no image" }, apply, "Upgrading v1.10.0/v1.0.0 A:UpgradeStarted P:UpgradeStarted D:WorkloadUnready"},
			step{ready, applyAndPrune, "Deployed v1.10.0/v1.10.0 A:DeployCompleted"},
			step{to("1.9.0"), hold, "Error v1.10.0/v1.10.0 A:DowngradeRefused D:DowngradeRefused"},
			step{func(i *inst, f *facts) { to("v1.10.0")(i, f); ready(i, f) }, applyAndPrune, "Deployed v1.10.0/v1.10.0 A:DeployCompleted"},
		),
		"an unfinished upgrade may be taken back": after(
			step{to("v2.0.0"), apply, "Upgrading v2.0.0/v1.0.0 A:UpgradeStarted P:UpgradeStarted"},
			step{to("v1.0.0"), apply, "Upgrading v1.0.0/v1.0.0 A:UpgradeStarted P:UpgradeStarted"},
		),
		"a prerelease is older":   after(step{to("v1.0.0-rc.1"), hold, "Error v1.0.0/v1.0.0 A:DowngradeRefused D:DowngradeRefused"}),
		"any other name is newer": after(step{to("abc"), apply, "Upgrading abc/v1.0.0 A:UpgradeStarted P:UpgradeStarted"}),
		"deletion": after(
			step{func(i *inst, f *facts) { deleted(i, f); f.inUse = "sandboxes" }, hold, "Deleting v1.0.0/v1.0.0 A:DeployCompleted D:InUse"},
			step{func(_ *inst, f *facts) { f.inUse = "" }, remove, "Deleting v1.0.0/v1.0.0 A:DeployCompleted"},
			step{func(_ *inst, f *facts) { f.remaining = "" }, release, "Deleted v1.0.0/v1.0.0 A:DeployCompleted"},
		),
	} {
		t.Run(name, func(t *testing.T) {
			i, f := &inst{}, facts{now: time.Unix(1, 0)}
			for n, s := range steps {
				s.change(i, &f)
				p := decide(i, f)
				if i.Status = p.status.InstallationStatus; p.do != s.do || summarize(i.Status) != s.want {
					t.Fatalf("step %d: got action %d and %q, want %d and %q", n, p.do, summarize(i.Status), s.do, s.want)
				}
				f.now = f.now.Add(time.Hour)
				if again := decide(i, f); again.do != p.do || !equality.Semantic.DeepEqual(again.status.InstallationStatus, i.Status) {
					t.Fatalf("step %d: an hour later, and with nothing new, got %+v, want %+v", n, again.status, i.Status)
				}
			}
		})
	}
}

func TestAFailureIsLeftOnceMended(t *testing.T) {
	inst, f := &paddockv1.Installation{}, facts{Version: "v1.0.0"}
	inst.Status = decideFailure(inst, f, errors.New("refused")).status.InstallationStatus
	if got, want := summarize(inst.Status), "Error / D:ConfigError"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := summarize(decide(inst, f).status.InstallationStatus), "Deploying v1.0.0/ P:DeployStarted"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOldPodsFinishNoRollout(t *testing.T) {
	for _, tc := range []struct {
		seen                      int64
		total, updated, available int32
		done                      bool
	}{{2, 2, 2, 2, true}, {1, 2, 2, 2, false}, {2, 2, 0, 2, false}, {2, 3, 2, 2, false}, {2, 2, 2, 1, false}} {
		server := serverRollout(&appsv1.Deployment{Generation: 2, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: appsv1.DeploymentStatus{
			ObservedGeneration: tc.seen, Replicas: tc.total, UpdatedReplicas: tc.updated, AvailableReplicas: tc.available,
		}}, nil)
		node := nodeRollout(&appsv1.DaemonSet{Generation: 2, Status: appsv1.DaemonSetStatus{
			ObservedGeneration: tc.seen, DesiredNumberScheduled: tc.total, UpdatedNumberScheduled: tc.updated, NumberAvailable: tc.available,
		}}, nil)
		if (server.waiting == "") != tc.done || (node.waiting == "") != tc.done {
			t.Errorf("%+v: the server waits for %q and the node for %q", tc, server.waiting, node.waiting)
		}
	}
}

func TestTroubleNamesThePod(t *testing.T) {
	for want, state := range map[string]corev1.ContainerState{
		"":                                  {Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
		"Pod p: ErrImagePull: no such host": {Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such host"}},
		"Pod p: exit code 1: last":          {Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "first\nlast\n"}},
	} {
		pod := corev1.Pod{Name: "p", Labels: map[string]string{componentLabel: nodeName}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: state}}
		if got := fmt.Sprint(podProblem([]corev1.Pod{pod}, nodeName), podProblem([]corev1.Pod{pod}, serverName)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
