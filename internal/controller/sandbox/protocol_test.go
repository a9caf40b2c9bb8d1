package sandbox

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// TestPauseProtocol runs users, who also replace the manifest at any time, a node, garbage collection and a controller that crashes between
// writes and reads stale caches, in random order. It checks that a sandbox never starts afresh
// unless someone asked for that or StateLost says so, that no snapshot runs twice, and that
// everything comes to rest once the faults stop.
func TestPauseProtocol(t *testing.T) {
	restores, recoveries := 0, 0
	for seed := range uint64(1000) {
		w := newWorld(t, seed)
		for range 250 {
			w.step()
		}
		w.checkRest()
		restores, recoveries = restores+len(w.ran), recoveries+w.recoveries
	}
	if restores < 1000 || recoveries < 50 {
		t.Errorf("only %d restores and %d recoveries happened, so the runs prove little", restores, recoveries)
	}
}

// cluster is what the API server, or a cache of it, holds.
type cluster struct {
	sandbox   *agentsv1.Sandbox
	pod       *corev1.Pod
	snapshots map[string]*paddockv1.SandboxSnapshot
}

type world struct {
	t    *testing.T
	rand *rand.Rand
	log  []string
	cluster
	cache cluster

	faults bool
	serial int
	// ran holds the snapshots that a Pod has run from.
	ran map[string]bool
	// recoveries counts those of them that were made of a checkpoint.
	recoveries int
	// known says that a client has seen the sandbox Ready since it last started afresh, and
	// excused that since then it was suspended without a snapshot or reported as StateLost.
	known, excused bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, rand: rand.New(rand.NewPCG(seed, 0)), log: []string{fmt.Sprint("seed ", seed)}, faults: true, ran: map[string]bool{}}
	w.cluster = cluster{sandbox: situation().sandbox, snapshots: map[string]*paddockv1.SandboxSnapshot{}}
	w.cache = cluster{sandbox: w.sandbox.DeepCopy()}
	return w
}

func (w *world) failf(format string, args ...any) {
	w.t.Fatalf("%s\nafter: %s", fmt.Sprintf(format, args...), strings.Join(w.log, ", "))
}

func (w *world) note(event string)   { w.log = append(w.log, event) }
func (w *world) oneIn(n int) bool    { return w.rand.IntN(n) == 0 }
func (w *world) fault(n int) bool    { return w.faults && w.oneIn(n) }
func (w *world) pendingName() string { return paddockv1.PendingSnapshot(w.sandbox) }

func (w *world) fresh(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func (w *world) step() {
	actors := []func(){w.user, w.node, w.node, w.reconcile, w.reconcile, w.refresh, w.refresh, w.collect}
	actors[w.rand.IntN(len(actors))]()
}

func (w *world) setMode(mode agentsv1.SandboxOperatingMode) {
	if w.sandbox.Spec.OperatingMode != mode {
		w.sandbox.Spec.OperatingMode = mode
		w.sandbox.Generation++
		w.sandbox.ResourceVersion = w.fresh("")
	}
}

func (w *world) user() {
	sb := w.sandbox
	running := sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeRunning
	switch {
	case w.fault(25) && w.pod != nil:
		w.note("user deletes the pod")
		w.pod.DeletionTimestamp = &metav1.Time{Time: epoch}
		w.touchPod()
		if w.oneIn(2) {
			w.pod = nil
		}
	case w.fault(8):
		w.replace()
	case !running && w.pendingName() != "" && sb.Is(agentsv1.SandboxConditionSuspended) && w.oneIn(10):
		w.note("discard")
		w.excused = true
		metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.DiscardSnapshotAnnotation, w.pendingName())
		sb.ResourceVersion = w.fresh("")
	case !running:
		w.note("resume")
		w.setMode(agentsv1.SandboxOperatingModeRunning)
	case w.oneIn(12) || sb.Is(agentsv1.SandboxConditionStalled):
		w.note("suspend")
		// This asks for memory to be dropped, except as the way to retry a restore.
		w.excused = w.excused || w.pod == nil || !restoreFailed(w.pod)
		w.setMode(agentsv1.SandboxOperatingModeSuspended)
	case sb.Condition(agentsv1.SandboxConditionReady) != nil && sb.Status.PodUID != "" && w.pendingName() == "":
		w.note("pause")
		paddockv1.SetPendingSnapshot(sb, w.fresh("snapshot"))
		w.setMode(agentsv1.SandboxOperatingModeSuspended)
	}
}

// replace does what "kubectl replace" does with the manifest that the Sandbox was made from.
func (w *world) replace() {
	w.note("replace")
	w.sandbox.Annotations, w.sandbox.ResourceVersion = nil, w.fresh("")
	w.setMode(agentsv1.SandboxOperatingModeRunning)
}

func (w *world) touchPod() { w.pod.ResourceVersion = w.fresh("") }

func (w *world) node() {
	pod := w.pod
	if snap := w.snapshots[paddockv1.RecoverySnapshot(w.sandbox)]; snap != nil && snap.Outcome() == nil && w.oneIn(2) {
		container := w.sandbox.Spec.PodTemplate.Spec.Containers[0]
		snap.Status.Containers = []paddockv1.SnapshotContainer{{Name: container.Name, Image: container.Image}}
		if conclude(snap, yes); w.oneIn(3) {
			w.note("there is no checkpoint")
			conclude(snap, no)
			snap.Outcome().Reason = paddockv1.SnapshotReasonCheckpointNotFound
		}
		return
	}
	if snap := w.snapshots[w.pendingName()]; snap != nil && snap.Outcome() == nil && w.oneIn(2) {
		if pod == nil || pod.UID != snap.Spec.Source.PodUID || w.fault(5) {
			w.note("capture fails")
			conclude(snap, no)
		} else {
			w.note("captured")
			conclude(snap, yes)
		}
		return
	}
	if pod == nil {
		return
	}
	from := pod.Annotations[paddockv1.SnapshotAnnotation]
	switch {
	case terminating(pod):
		w.note("pod gone")
		w.pod = nil
		return
	case pod.Status.Phase == corev1.PodPending && from != "" && (w.snapshots[from] == nil || w.fault(8)):
		w.note("restore fails")
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: paddockv1.PodReasonRestoreFailed}
	case pod.Status.Phase == corev1.PodPending:
		w.note("pod runs from '" + from + "'")
		run(pod)
	case pod.Status.Phase == corev1.PodRunning && from != "" && !restored(pod):
		w.note("restored")
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: paddockv1.PodRestored, Status: corev1.ConditionTrue})
	default:
		return
	}
	w.touchPod()
}

func (w *world) collect() {
	for name := range w.snapshots {
		if !slices.Contains(paddockv1.AwaitedSnapshots(w.sandbox), name) {
			delete(w.snapshots, name)
		}
	}
}

func (w *world) refresh() {
	[]func(){w.refreshSandbox, w.refreshPod, w.refreshSnapshots}[w.rand.IntN(3)]()
}

func (w *world) refreshSandbox() { w.cache.sandbox = w.sandbox.DeepCopy() }
func (w *world) refreshPod()     { w.cache.pod = w.pod.DeepCopy() }

func (w *world) refreshSnapshots() {
	w.cache.snapshots = map[string]*paddockv1.SandboxSnapshot{}
	for name, snap := range w.snapshots {
		w.cache.snapshots[name] = snap.DeepCopy()
	}
}

// reconcile makes the reconciler's writes in its order. Each is seen by the next read.
func (w *world) reconcile() {
	o := observed{now: epoch, sandbox: w.cache.sandbox, existingPod: w.cache.pod, onPaddockNode: true}
	if o.snapshot = w.cache.snapshots[o.pending()]; o.snapshot == nil && !o.livePodIs(o.sandbox.Status.PodUID) {
		o.snapshot = w.snapshots[o.pending()].DeepCopy()
	}
	if o.mayRecover() {
		ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
		o.nodes, o.recovery = []corev1.Node{{Name: "node", Status: ready}}, w.cache.snapshots[paddockv1.RecoverySnapshot(o.sandbox)]
	}
	p := decide(o)
	if !w.apply(p) || w.fault(10) {
		return
	}
	status := report(o, p, nil, "")
	if statusDelay(o, p, nil, status) > 0 {
		return
	}
	annotation := w.sandbox.Annotations[paddockv1.PendingSnapshotAnnotation]
	if saved := status.Memory.SavedIn(); p.loss != nil && o.sandbox.ResourceVersion != w.sandbox.ResourceVersion ||
		saved != "" && saved != o.sandbox.Status.Memory.SavedIn() && saved != annotation {
		return // See statusPatch.
	}
	w.record(o, p, status)
	if p.settles(o) && annotation == o.pending() && !w.fault(10) {
		w.note("settled " + o.pending())
		delete(w.sandbox.Annotations, paddockv1.PendingSnapshotAnnotation)
		w.sandbox.ResourceVersion = w.fresh("")
		if p.step == abort {
			w.setMode(agentsv1.SandboxOperatingModeRunning)
		}
		w.refreshSandbox()
	}
}

func (w *world) apply(p plan) bool {
	for _, obj := range p.remove {
		if w.pod == nil || w.pod.ResourceVersion != obj.GetResourceVersion() {
			return false
		}
		w.note("controller deletes the pod")
		w.pod.DeletionTimestamp = &metav1.Time{Time: epoch}
		w.touchPod()
		w.refreshPod()
	}
	for _, c := range p.update {
		if sb, ok := c.to.(*agentsv1.Sandbox); ok {
			if sb.ResourceVersion != w.sandbox.ResourceVersion {
				return false
			}
			w.note("controller writes annotations")
			w.sandbox.Annotations, w.sandbox.ResourceVersion = sb.Annotations, w.fresh("")
			w.refreshSandbox()
		}
	}
	for _, obj := range p.create {
		switch obj := obj.(type) {
		case *paddockv1.SandboxSnapshot:
			if w.snapshots[obj.Name] != nil {
				return false
			}
			w.snapshots[obj.Name] = obj
			w.refreshSnapshots()
		case *corev1.Pod:
			if w.pod != nil {
				return false
			}
			if from := obj.Annotations[paddockv1.SnapshotAnnotation]; w.ran[from] {
				w.failf("%s is restored a second time", from)
			}
			w.note("pod created")
			obj.UID, obj.CreationTimestamp, obj.Status.Phase = types.UID(w.fresh("pod")), metav1.NewTime(epoch), corev1.PodPending
			w.pod, obj.Spec.NodeName = obj, "node"
			w.touchPod()
			w.refreshPod()
		}
	}
	return true
}

// record writes status, which is when clients learn of a Pod and so when the promises bind.
func (w *world) record(o observed, p plan, status agentsv1.SandboxStatus) {
	w.excused = w.excused || p.loss != nil
	if meta.IsStatusConditionTrue(status.Conditions, "Ready") && status.PodUID != w.sandbox.Status.PodUID {
		from := o.existingPod.Annotations[paddockv1.SnapshotAnnotation]
		w.note("ready from '" + from + "'")
		if from != "" {
			w.ran[from] = true
			if strings.HasPrefix(from, "recovery-") {
				w.recoveries++
			}
		} else if w.known && !w.excused {
			w.failf("the sandbox started afresh without a word")
		}
		// A suspension that the controller has yet to act on excuses the next start too.
		w.known, w.excused = true, w.excused && o.sandbox.Generation != w.sandbox.Generation
	}
	w.sandbox.Status = status
	w.refreshSandbox()
}

func (w *world) checkRest() {
	w.faults = false
	for range 40 {
		w.refreshSandbox()
		w.refreshPod()
		w.refreshSnapshots()
		w.reconcile()
		w.node()
		w.collect()
	}
	sb := w.sandbox
	if op := sb.Status.LastOperation; op != nil && op.Result == agentsv1.OperationInProgress {
		w.failf("came to rest in the middle of %+v", op)
	}
	switch {
	case sb.Is(agentsv1.SandboxConditionReady) && w.pendingName() == "":
	case sb.Is(agentsv1.SandboxConditionSuspended) && w.pod == nil && !sb.Is(agentsv1.SandboxConditionStalled):
	case w.pod != nil && restoreFailed(w.pod) && w.snapshots[w.pendingName()] != nil:
	default:
		w.failf("came to rest with %q pending and status %+v", w.pendingName(), sb.Status)
	}
}
