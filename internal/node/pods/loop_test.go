package pods

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/runtime/fake"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/testenv"
)

func TestAPodStartsAndStopsGracefully(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", oneContainer)
	n.edit("box", func(pod *corev1.Pod) { pod.Labels = map[string]string{"a": "b"} })
	n.deleteBox(30)
	n.awaitBoxRemoved()
	if got := s.Edit(nil).Commands[0]; got != (fake.Command{Attempt: 1, Ended: true, ExitCode: 143}) {
		t.Errorf("its command is %+v, want one run that SIGTERM ended", got)
	}
}

func TestAStartThatFailsIsReportedAndRetried(t *testing.T) {
	n := newTestNode(t)
	n.runtime.Before(fake.Start, func(context.Context) error { return errors.New("no luck") })
	n.create("box", oneContainer, "")
	n.awaitStatus("box", "says why it waits", func(s *corev1.PodStatus) bool {
		return len(s.ContainerStatuses) > 0 && s.ContainerStatuses[0].State.Waiting.Message == "no luck"
	})
	n.expect(n.snapshot("s", "box", paddock.PurposeNamed), "no luck")
	n.runtime.Before(fake.Start, nil)
	n.awaitRestarts("box", 0)
}

func TestAPodFailsAsAWhole(t *testing.T) {
	for reason, spec := range map[string]string{
		paddock.PodReasonUnsupported: `{containers: [{name: a}], hostNetwork: true}`,
		"DeadlineExceeded":           `{containers: [{name: a}], activeDeadlineSeconds: 1}`,
	} {
		t.Run(reason, func(t *testing.T) {
			n := newTestNode(t)
			n.create("box", spec, "")
			if got := n.awaitPhase("box", corev1.PodFailed).Reason; got != reason {
				t.Errorf("the reason is %q", got)
			}
			n.eventually("its sandbox is removed", func() bool { return n.runtime.Sandbox("box") == nil })
		})
	}
}

func TestAContainerRestartsInItsSandbox(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", `{containers: [{name: a}], restartPolicy: OnFailure}`)
	for count := range int32(2) { // The second restart comes after a backoff.
		exit(s, 0, 1)
		if got := reasonOf(n.awaitRestarts("box", count+1), paddock.PodStateLost); got != paddock.StateLostReasonRestarted {
			t.Errorf("the loss is reported as %q", got)
		}
	}
	exit(s, 0, 0)
	n.awaitPhase("box", corev1.PodSucceeded)
	if got := s.Edit(nil).Commands[0].Attempt; got != 3 {
		t.Errorf("its command ran %d times, want 3", got)
	}
}

func TestInitContainersRunInOrderAndSidecarsStopLast(t *testing.T) {
	n := newTestNode(t)
	const main, first, side = 0, 1, 2
	n.create("box", `{containers: [{name: main}], initContainers: [{name: first}, {name: side, restartPolicy: Always}], restartPolicy: Never}`, "")
	n.awaitStatus("box", "runs its first init container", func(s *corev1.PodStatus) bool {
		return len(s.InitContainerStatuses) > 0 && s.InitContainerStatuses[0].State.Running != nil
	})
	s := n.runtime.Sandbox("box")
	if got := s.Edit(nil).Commands; got[main].Attempt+got[side].Attempt > 0 {
		t.Fatalf("others have started: %+v", got)
	}
	exit(s, first, 0)
	n.awaitReady("box", true)
	exit(s, main, 0)
	if got := n.awaitPhase("box", corev1.PodSucceeded).InitContainerStatuses[1].State.Terminated; got == nil || got.ExitCode != 143 {
		t.Errorf("the sidecar ended with %+v, want SIGTERM", got)
	}
}

func TestTheGracePeriodCanBeShortened(t *testing.T) {
	n := newTestNode(t)
	n.run("box", oneContainer).Edit(func(s *fake.State) { s.Commands[0].IgnoresSignals = true })
	n.deleteBox(3600)
	if _, _, err := n.pods.BeginCall(box); err != nil {
		t.Errorf("in its grace period: %v", err)
	}
	n.deleteBox(1)
	n.awaitBoxRemoved()
}

func TestAFinalizerSeesHowADeletedPodEnded(t *testing.T) {
	n := newTestNode(t)
	n.run("box", oneContainer)
	n.edit("box", func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/job"} })
	w := n.pods.worker("box")
	n.deleteBox(0)
	n.awaitBoxRemoved()
	if got := w.current().pod.Status; got.Phase != corev1.PodFailed || got.ContainerStatuses[0].State.Terminated.ExitCode != exitKilled {
		t.Errorf("its last status is %+v", got)
	}
}

func TestOnlyTheWatchSaysThatAPodHadGone(t *testing.T) {
	n := newTestNode(t)
	n.run("box", oneContainer)
	n.setAnswer(http.StatusNotFound) // As an API server that has just started does.
	n.deleteBox(0)
	deletions := func() int { return locked(n, func() int { return n.requests[http.MethodDelete] }) }
	n.eventually("the deletion is repeated", func() bool { return deletions() > 1 })
	n.pods.Forget(n.ctx, n.pod("box"))
	n.eventually("the worker ends", func() bool { return n.pods.worker("box") == nil })
}

const probeSettings = `{httpGet: {port: 80, scheme: HTTP}, periodSeconds: 1, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 1}`

func TestProbes(t *testing.T) {
	n := newTestNode(t)
	readiness := n.run("readiness", `{containers: [{name: a, readinessProbe: `+probeSettings+`}]}`)
	liveness := n.run("liveness", `{containers: [{name: a, livenessProbe: `+probeSettings+`}], restartPolicy: Never}`)
	readiness.Edit(func(s *fake.State) { s.Unhealthy = true })
	liveness.Edit(func(s *fake.State) { s.Unhealthy = true })
	n.awaitReady("readiness", false)
	n.awaitPhase("liveness", corev1.PodFailed)
	readiness.Edit(func(s *fake.State) { s.Unhealthy = false })
	n.awaitRestarts("readiness", 0)
}

func TestAProbeOfAFrozenSandboxDoesNotCount(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", `{containers: [{name: a, livenessProbe: `+probeSettings+`}]}`)
	pause := n.snapshot("pause", "box", paddock.PurposePause)
	n.expect(pause, captured)
	time.Sleep(2500 * time.Millisecond) // A period and a timeout.
	n.deleteSnapshot(pause)
	n.awaitFrozen(s, false)
	n.expect(n.snapshot("after", "box", paddock.PurposeNamed), captured)
	time.Sleep(100 * time.Millisecond) // For a signal that was held up.
	if got := s.Edit(nil).Commands[0]; got != (fake.Command{Attempt: 1}) {
		t.Errorf("its command is %+v, want it untouched", got)
	}
}

func TestALostSandboxIsReportedAndReplaced(t *testing.T) {
	n := newTestNode(t)
	n.run("box", oneContainer).Kill(runtime.ErrOutOfMemory)
	status := n.awaitRestarts("box", 1)
	if got := status.ContainerStatuses[0].LastTerminationState.Terminated.Reason; got != reasonOutOfMemory || reasonOf(status, paddock.PodStateLost) != paddock.StateLostReasonSandboxLost {
		t.Errorf("the container ended with %s, and the conditions are %+v", got, status.Conditions)
	}
}

func TestASnapshotLeavesItsSourceRunningAndIsRestored(t *testing.T) {
	n := newTestNode(t)
	source := n.run("box", oneContainer)
	exit(source, 0, 1) // So that a restore can be told from a cold start.
	n.awaitRestarts("box", 1)

	reached, proceed := n.hold(fake.Save)
	first, second := n.snapshot("first", "box", paddock.PurposeFork), n.snapshot("second", "box", paddock.PurposeNamed)
	if reached(); len(n.pods.Killable()) > 0 {
		t.Error("a process could be killed during the save")
	}
	loading, loaded := n.hold(fake.AwaitRestore)
	n.create("fork", oneContainer, "first")
	proceed()
	n.expect(first, captured)
	n.expect(second, captured)
	if got := source.Edit(nil); got.Frozen || !got.Limited {
		t.Errorf("the source is %+v", got)
	}

	loading()
	if fork := n.runtime.Sandbox("fork"); holds(n.awaitReady("fork", true), paddock.PodRestored) || fork.Edit(nil).Limited {
		t.Error("the fork is Restored, or limited, while its pages load")
	}
	loaded()
	n.awaitStatus("fork", "is Restored", func(s *corev1.PodStatus) bool { return holds(s, paddock.PodRestored) })
	n.eventually("the fork is limited", func() bool { return n.runtime.Sandbox("fork").Edit(nil).Limited })
	if got := n.runtime.Sandbox("fork").Edit(nil).Commands[0]; got != (fake.Command{Attempt: 2}) {
		t.Errorf("the fork's command is %+v, want its source's", got)
	}
}

func TestARestoreThatFailsNeverStartsCold(t *testing.T) {
	for _, op := range []fake.Op{fake.Start, fake.AwaitRestore} {
		t.Run(string(op), func(t *testing.T) {
			n := newTestNode(t)
			n.run("box", oneContainer)
			n.expect(n.snapshot("s", "box", paddock.PurposePause), captured)
			n.failNext(op, runtime.ErrStalled)
			n.create("next", oneContainer, "s")
			if got := n.awaitPhase("next", corev1.PodFailed); got.Reason != paddock.PodReasonRestoreFailed || !strings.Contains(got.Message, "no progress") {
				t.Errorf("it failed with %s: %s", got.Reason, got.Message)
			}
		})
	}
}

func TestAPausedSandboxNeverRunsAgain(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", oneContainer)
	pause := n.snapshot("pause", "box", paddock.PurposePause)
	n.expect(pause, captured)
	if _, _, err := n.pods.BeginCall(box); !errors.Is(err, nodeapi.ErrNotRunning) {
		t.Errorf("reaching into it gives %v", err)
	}
	n.deleteBox(3600)
	n.deleteSnapshot(pause)
	n.awaitBoxRemoved()
	if got := s.Edit(nil); !got.Frozen || got.Commands[0].Ended {
		t.Errorf("it ended as %+v, want it frozen to the last", got)
	}
}

var box = types.NamespacedName{Namespace: "team", Name: "box"}

func asMove(s *paddock.SandboxSnapshot) {
	s.Annotations = map[string]string{paddock.MoveAnnotation: paddock.AnyOtherNode}
}

func (n *testNode) beginCall() (end func()) {
	n.Helper()
	_, end, err := n.pods.BeginCall(box)
	testenv.Must(n.T, err)
	return end
}

func TestAMoveRefusesNewCallsUntilItFails(t *testing.T) {
	n := newTestNode(t)
	n.run("box", oneContainer)
	end := n.beginCall()
	n.failNext(fake.Save, errors.New("no luck"))
	move := n.snapshot("move", "box", paddock.PurposePause, asMove)
	n.eventually("new calls are refused", func() bool {
		_, endNext, err := n.pods.BeginCall(box)
		if err == nil { // One is always open.
			end()
			end = endNext
		}
		return errors.Is(err, nodeapi.ErrNotRunning)
	})
	end()
	n.expect(move, "no luck")
	n.beginCall()
}

func TestADrainRefusesCallsOnlyWhileItWaitsForShortOnes(t *testing.T) {
	l, d := &loop{now: time.Now()}, &drain{}
	expect := func(when string, refusing, over bool) {
		t.Helper()
		if got := l.drained(d); got != over || d.refusing != refusing {
			t.Errorf("%s: it is over: %t, and refuses calls: %t", when, got, d.refusing)
		}
	}
	endTerminal := l.calls.begin()
	if expect("with an open call", false, false); !l.wake.Equal(l.now.Add(drainTimeout)) {
		t.Errorf("it looks again at %s", l.wake)
	}
	endShort := l.calls.begin()
	l.now = l.now.Add(drainTimeout)
	expect("once that has had its time", true, false)
	endShort()
	expect("once a later one has ended", true, true)

	d = &drain{}
	expect("at the next move", false, false)
	l.calls.begin()
	endTerminal()
	expect("once the earlier call has ended", true, false)
	l.now = l.now.Add(drainTimeout)
	expect("once the later one has had its time", true, true)
}

func TestAPodIsIdleSinceItsLastCall(t *testing.T) {
	n, began := newTestNode(t), time.Now()
	idleSince := func(what string, earliest time.Time) {
		t.Helper()
		if idle, err := n.pods.Idle(box); err != nil || idle <= 0 || idle > time.Since(earliest) {
			t.Errorf("%s: it is idle for %s (%v)", what, idle, err)
		}
	}
	n.run("box", oneContainer)
	idleSince("never used", began)
	first, second := n.beginCall(), n.beginCall()
	first()
	if idle, err := n.pods.Idle(box); idle != 0 || err != nil {
		t.Errorf("with an open call it is idle for %s (%v)", idle, err)
	}
	ending := time.Now()
	second()
	idleSince("both calls have ended", ending)
}

func TestAPauseThatFailsThawsBeforeItIsReported(t *testing.T) {
	for _, op := range []fake.Op{fake.Freeze, fake.Save} {
		t.Run(string(op), func(t *testing.T) {
			n := newTestNode(t)
			s := n.run("box", oneContainer)
			n.failNext(op, errors.New("no luck"))
			n.expect(n.snapshot("pause", "box", paddock.PurposePause), "no luck")
			if got := s.Edit(nil); got.Frozen || !got.Limited {
				t.Errorf("the source is %+v", got)
			}
			n.expect(n.snapshot("again", "box", paddock.PurposePause), captured)
		})
	}
}

func TestAPauseThatStallsFailsAndThawsWhenItCan(t *testing.T) {
	for _, op := range []fake.Op{fake.Freeze, fake.Save} {
		t.Run(string(op), func(t *testing.T) {
			n := newTestNode(t)
			s := n.run("box", oneContainer)
			reached, proceed := n.hold(op)
			pause := n.snapshot("pause", "box", paddock.PurposePause)
			reached()
			queued := n.snapshot("queued", "box", paddock.PurposeNamed)
			s.Stall()
			n.expect(pause, "no progress")
			n.expect(queued, "no progress")
			if got := reasonOf(n.awaitReady("box", false), corev1.PodReady); got != reasonUnresponsive {
				t.Errorf("it is not Ready because of %q", got)
			}
			n.expect(n.snapshot("late", "box", paddock.PurposeNamed), "no progress")

			proceed()
			n.awaitReady("box", true)
			n.expect(n.snapshot("after", "box", paddock.PurposeNamed), captured)
			if got := s.Edit(nil); got.Frozen || !got.Limited {
				t.Errorf("the source is %+v", got)
			}
		})
	}
}

func TestACaptureFailsWithItsSandbox(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", oneContainer)
	reached, _ := n.hold(fake.Save)
	pause := n.snapshot("pause", "box", paddock.PurposePause)
	reached()
	s.Kill(errors.New("crashed"))
	n.expect(pause, "not running")
	if n.awaitRestarts("box", 1); n.runtime.Sandbox("box").Edit(nil).Frozen {
		t.Error("the next sandbox is frozen")
	}
}

func TestTheDiskAndPausesShareOneFreeze(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", oneContainer)
	n.pods.FreezeForDisk(map[types.UID]bool{"box": true})
	if got := reasonOf(n.awaitReady("box", false), corev1.PodReady); got != reasonDiskPressure {
		t.Errorf("it is not Ready because of %q", got)
	}
	n.expect(n.snapshot("first", "box", paddock.PurposePause), captured)
	n.expect(n.snapshot("second", "box", paddock.PurposePause), captured)
	for _, step := range []struct {
		what   string
		do     func()
		holder types.UID
	}{
		{"the first pause is released", func() { n.pods.Release("box", "first") }, "second"},
		{"the second is", func() { n.pods.Release("box", "second") }, fullDisk},
	} {
		step.do()
		if got := n.pods.worker("box").current().frozenBy; got != step.holder || !s.Edit(nil).Frozen {
			t.Fatalf("once %s, it is frozen by %q, want %q", step.what, got, step.holder)
		}
	}
	n.pods.FreezeForDisk(nil)
	n.awaitFrozen(s, false)
	n.awaitReady("box", true)
}

func TestOnlyTheDiskFreezesAndThawsAPodThatIsBeingDeleted(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", oneContainer)
	s.Edit(func(s *fake.State) { s.Commands[0].IgnoresSignals = true })
	reached, proceed := n.hold(fake.Save)
	n.snapshot("ahead", "box", paddock.PurposeNamed)
	reached()
	pause := n.snapshot("pause", "box", paddock.PurposePause)
	n.deleteBox(3600)
	if proceed(); n.outcome(pause).Status != metav1.ConditionFalse || s.Edit(nil).Frozen {
		t.Error("it was paused")
	}
	n.pods.FreezeForDisk(map[types.UID]bool{"box": true})
	n.awaitFrozen(s, true)
	n.pods.FreezeForDisk(nil)
	n.awaitFrozen(s, false)
}

func TestAFreezeNeedsNoRoomOnTheDisk(t *testing.T) {
	n := newTestNode(t)
	s := n.run("box", oneContainer)
	testenv.Must(t, os.RemoveAll(filepath.Join(n.dir, "pods"))) // Nothing can be written there now.
	n.pods.FreezeForDisk(map[types.UID]bool{"box": true})
	n.awaitFrozen(s, true)
}

func TestAdoption(t *testing.T) {
	for name, test := range map[string]struct {
		// before runs under the first daemon, and may return what happens while there is none.
		before   func(*testNode, *fake.Sandbox) (meanwhile func())
		restarts int32
		replaced bool
		frozen   bool
	}{
		"it runs on":        {before: func(*testNode, *fake.Sandbox) func() { return func() {} }},
		"its command exits": {before: func(_ *testNode, s *fake.Sandbox) func() { return func() { exit(s, 0, 1) } }, restarts: 1},
		"its kernel ends":   {before: func(_ *testNode, s *fake.Sandbox) func() { return func() { s.Kill(nil) } }, restarts: 1, replaced: true},
		"it is paused": {frozen: true, before: func(n *testNode, _ *fake.Sandbox) func() {
			n.expect(n.snapshot("pause", "box", paddock.PurposePause), captured)
			return func() {}
		}},
		"its pause is called off": {before: func(n *testNode, _ *fake.Sandbox) func() {
			pause := n.snapshot("pause", "box", paddock.PurposePause)
			n.expect(pause, captured)
			return func() { testenv.Must(n.T, n.snapshots.Delete(n.Context(), pause)) }
		}},
		"it is frozen for the disk": {before: func(n *testNode, s *fake.Sandbox) func() {
			n.pods.FreezeForDisk(map[types.UID]bool{"box": true})
			n.awaitFrozen(s, true)
			return func() {}
		}},
		"the daemon stops before the freeze of a pause": {frozen: true, before: func(n *testNode, _ *fake.Sandbox) func() {
			reached, proceed := n.hold(fake.Freeze)
			n.snapshot("pause", "box", paddock.PurposePause)
			reached()
			return proceed
		}},
		"the daemon stops during a save": {before: func(n *testNode, _ *fake.Sandbox) func() {
			reached, proceed := n.hold(fake.Save)
			n.snapshot("named", "box", paddock.PurposeNamed)
			reached()
			return proceed
		}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newTestNode(t)
			s := n.run("box", oneContainer)
			meanwhile := test.before(n, s)
			n.stop()
			meanwhile()
			n.startDaemon()
			n.eventually("it is adopted", func() bool { return len(n.pods.Sandboxes()) == 1 })
			now := n.runtime.Sandbox("box")
			n.awaitFrozen(now, test.frozen)
			n.awaitRestarts("box", test.restarts)
			n.expect(n.snapshot("after", "box", paddock.PurposeNamed), captured)
			n.eventually("it is limited", func() bool { return now.Edit(nil).Limited })
			if got := now.Edit(nil); got.Frozen != test.frozen || (now != s) != test.replaced {
				t.Errorf("it is %+v, and replaced: %t", got, now != s)
			}
		})
	}
}

func TestAPauseThatWasCutShortIsFinishedThoughAContainerWaits(t *testing.T) {
	for _, reason := range []string{reasonBackOff, reasonCreating} {
		t.Run(reason, func(t *testing.T) {
			n := newTestNode(t)
			s := n.run("box", `{containers: [{name: a}, {name: b}]}`)
			reached, proceed := n.hold(fake.Save)
			pause := n.snapshot("pause", "box", paddock.PurposePause)
			reached()
			n.stop()
			proceed()
			n.pod("box").Status.ContainerStatuses[1].State = waiting(reason, "")
			n.startDaemon()
			if n.expect(pause, captured); !s.Edit(nil).Frozen {
				t.Error("it has been thawed")
			}
		})
	}
}

func TestAnEndDuringAnOutageOutlivesTheDaemon(t *testing.T) {
	n := newTestNode(t)
	s := n.run("job", `{containers: [{name: a}], restartPolicy: OnFailure}`)
	n.setAnswer(http.StatusServiceUnavailable)
	exit(s, 0, 0)
	n.eventually("its sandbox is removed", func() bool { return n.runtime.Sandbox("job") == nil })
	n.stop()
	n.setAnswer(0)
	n.startDaemon()
	if got := n.awaitPhase("job", corev1.PodSucceeded).ContainerStatuses[0].RestartCount; got != 0 {
		t.Errorf("it has run %d more times", got)
	}
}

func TestDeletionEndsEveryCallOfTheRuntime(t *testing.T) {
	for _, op := range []fake.Op{fake.Start, fake.AwaitRestore, fake.Freeze, fake.Save, fake.Thaw} {
		t.Run(string(op), func(t *testing.T) {
			n := newTestNode(t)
			n.run("source", oneContainer)
			n.expect(n.snapshot("origin", "source", paddock.PurposeNamed), captured)
			reached, _ := n.hold(op)
			n.create("box", oneContainer, "origin")
			pause := n.snapshot("pause", "box", paddock.PurposePause)
			if op == fake.Thaw {
				n.expect(pause, captured)
				n.deleteSnapshot(pause)
			}
			reached()
			n.deleteBox(1)
			if n.awaitBoxRemoved(); op != fake.Thaw {
				n.outcome(pause)
			}
		})
	}
}

// Whatever overlaps, the runtime's rules hold, each capture gets an answer, and a deletion leaves nothing.
func TestRandomLives(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			n, random := newTestNode(t), rand.New(rand.NewPCG(seed, 0))
			for _, op := range []fake.Op{fake.Start, fake.Freeze, fake.Thaw, fake.Save} {
				delay := time.Duration(random.IntN(5)) * time.Millisecond
				n.runtime.Before(op, func(context.Context) error { time.Sleep(delay); return nil })
			}
			n.run("box", `{containers: [{name: a, readinessProbe: `+probeSettings+`}], initContainers: [{name: b, restartPolicy: Always}]}`)
			var snapshots []*paddock.SandboxSnapshot
			for i := range random.IntN(25) {
				switch s, choice := n.runtime.Sandbox("box"), random.IntN(20); {
				case choice < 7:
					purpose := []paddock.SnapshotPurpose{paddock.PurposePause, paddock.PurposeFork}[choice%2]
					snapshots = append(snapshots, n.snapshot(fmt.Sprint("s", i), "box", purpose))
				case choice < 12 && len(snapshots) > 0:
					n.deleteSnapshot(snapshots[0])
					snapshots = snapshots[1:]
				case choice < 16:
					n.pods.FreezeForDisk(map[types.UID]bool{"box": choice%2 == 0})
				case choice < 18 && s != nil:
					exit(s, choice%2, 1)
				case choice == 18 && s != nil:
					s.Kill(nil)
				case choice == 19 && s != nil && !s.Edit(nil).Frozen: // Adopting a frozen one takes seconds.
					n.stop()
					n.startDaemon()
				}
				time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
			}
			n.deleteBox(random.Int64N(2))
			n.awaitBoxRemoved()
			for _, object := range snapshots {
				n.outcome(object)
			}
		})
	}
}
