package sandbox

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// step is where a Sandbox is with its pending snapshot.
type step int

const (
	// free: nothing is pending, or it is waiting to be restored. The Pod follows the spec.
	free step = iota
	// capture: a pause has been asked for. Create the snapshot.
	capture
	// saving: the node is at work. Leave the Pod alone.
	saving
	// saved: the snapshot holds the Pod's memory. Delete the Pod.
	saved
	// release: a Pod has run from the snapshot. Clear the annotation.
	release
	// abort: the pause has failed. Clear the annotation and go back to Running.
	abort
	// turnBack: a move has failed at its destination, or a rollback after its pause. Have the Sandbox
	// resume from the pending snapshot, where it was.
	turnBack
	// recovering: the Pod that had the memory is gone or going. Make its last checkpoint the pending snapshot.
	recovering
)

// memory says where a Sandbox's memory is, and what has become of it.
type memory struct {
	step step
	// holder is the Pod that has the memory, for status.podUID.
	holder types.UID
	// pauseFailure goes with abort and turnBack.
	pauseFailure *cause
	// loss is set when memory was lost unexpectedly.
	loss *cause
}

// decideMemory runs the pending-snapshot protocol. It keeps three promises: a Pod is deleted for a
// pause only once its memory is on disk, a snapshot stays pending until a Pod has run from it, and
// none is restored again after that, unless that Pod then fails to load it.
func decideMemory(o observed) memory {
	m := memory{holder: o.sandbox.Status.PodUID}
	if m.holder != "" && !o.livePodIs(m.holder) {
		if m = afterHolder(o, m.holder); m.step != free {
			return m
		}
	}
	pod := o.pod()
	if pod == nil {
		if refusal := rollbackRefusal(o); refusal != nil {
			m.step, m.pauseFailure = turnBack, refusal
		}
		return m
	}
	if o.onPaddockNode && hasRun(pod) && !terminating(pod) {
		m.holder = pod.UID
	}
	m.loss = cmp.Or(lossInPod(pod), m.loss)
	switch {
	case o.pending() == "":
	case startedFor(pod, o.pending()):
		// A Pod can have its pages before it has reported its containers, and a move is not over until then.
		inUse := restored(pod) && pod.Status.Phase != corev1.PodPending
		if hasRun(pod) && (inUse || kube.PodEnded(pod) || terminating(pod) || m.loss != nil || !o.meantToRun()) {
			m.step = release
		}
		if m.step == release && terminating(pod) && o.meantToRun() {
			m.loss = podLost(pod.UID)
		}
		if failure := cmp.Or(moveFailure(o, pod), rollbackFailure(o, pod)); failure != nil {
			m.step, m.pauseFailure = turnBack, failure
		}
	case !terminating(pod):
		m.step, m.pauseFailure = pauseStep(o, pod)
	}
	return m
}

// afterHolder accounts for the memory of a Pod that is gone or going. Until the annotation is
// settled it keeps the holder, so that a crash between the two writes leads here again.
func afterHolder(o observed, holder types.UID) memory {
	var loss *cause
	if o.meantToRun() {
		loss = podLost(holder)
	}
	// What a Sandbox that may recover has lost is not known yet.
	unlessRecovered := func(loss *cause) *cause {
		if o.mayRecover() {
			return nil
		}
		return loss
	}
	snap, pod := o.snapshot, o.pod()
	lingers := pod != nil && pod.UID == holder
	wasRestoring := lingers && startedFor(pod, o.pending())
	switch {
	case o.pending() == "" && o.meantToRun() && o.mayRecover() && !o.hasNoCheckpoint():
		return memory{step: recovering, holder: holder}
	case o.pending() == "":
		return memory{loss: loss}
	case o.saved(): // The holder's restore failed, which does not use the snapshot up.
		return memory{loss: loss}
	case pauseOf(snap, holder) && snap.Captured() && !lingers, snap != nil && snap.Spec.Source != nil && snap.Spec.Source.LostPodUID == holder:
		return memory{}
	case pauseOf(snap, holder) && !snap.Failed():
		return memory{step: saving, holder: holder}
	case pauseOf(snap, holder), snap == nil && !wasRestoring:
		return memory{step: abort, holder: holder, loss: unlessRecovered(podLost(holder)), pauseFailure: unavailable("its Pod was deleted before its memory was saved")}
	}
	return memory{step: release, holder: holder, loss: unlessRecovered(loss)}
}

// saved reports whether status says that only the snapshot of a pause or a move has the memory.
func (o observed) saved() bool {
	m := o.sandbox.Status.Memory
	return m != nil && m.State == agentsv1.MemorySaved && m.Snapshot == o.pending()
}

// pauseStep advances the pause of a live Pod.
func pauseStep(o observed, pod *corev1.Pod) (step, *cause) {
	switch snap := o.snapshot; {
	case rollbackRefusal(o) != nil:
		return abort, rollbackRefusal(o)
	case snap == nil && pod.Status.Phase != corev1.PodRunning:
		return abort, unavailable("its Pod is not running")
	case snap == nil && !o.onPaddockNode:
		return abort, unavailable(paddockv1.NotOnPaddockNode(pod.Spec.NodeName))
	case snap == nil && moveRefusal(o, pod) != nil:
		return abort, moveRefusal(o, pod)
	case snap == nil && o.awaitsTarget():
		return saving, nil
	case snap == nil:
		return capture, nil
	case snap.Failed():
		return abort, &cause{reason: snap.Outcome().Reason, message: snap.Outcome().Message}
	case !pauseOf(snap, pod.UID):
		return abort, unavailable(fmt.Sprintf("snapshot %q already exists, and is not a pause of its Pod", snap.Name))
	// Until status names the snapshot, only an annotation keeps it, and that may be dropped.
	case snap.Captured() && o.sandbox.Status.Memory.SavedIn() == snap.Name && (!o.mayTurnBack() || o.target.Captured()):
		return saved, nil
	}
	return saving, nil
}

// status returns status.memory.
func (m memory) status(o observed) *agentsv1.Memory {
	status := m.whereabouts(o)
	switch before := o.sandbox.Status.Memory; {
	case status == nil:
	case m.step == release && o.start() != nil:
		for _, layer := range o.start().Status.Layers {
			status.Layers = append(status.Layers, layer.Name)
		}
	case before != nil:
		status.Layers = before.Layers
	}
	return status
}

func (m memory) whereabouts(o observed) *agentsv1.Memory {
	name := o.pending()
	// A restore can fail after its Pod has begun to run. The snapshot is then the only copy again.
	unheld := m.holder == "" || o.pod() != nil && restoreFailed(o.pod())
	switch {
	case name == "" || m.step == release || m.step == abort:
		if o.livePodIs(m.holder) && !hasFinished(o.pod()) {
			return &agentsv1.Memory{State: agentsv1.MemoryLive}
		} else if m.holder != "" && o.mayRecover() {
			return &agentsv1.Memory{State: agentsv1.MemoryRecovering, Snapshot: paddockv1.RecoverySnapshot(o.sandbox)}
		}
		return nil
	case m.pausing():
		return &agentsv1.Memory{State: agentsv1.MemorySaving, Snapshot: name}
	case unheld && (name == o.sandbox.Status.Memory.SavedIn() || o.snapshot != nil && isOnlyCopy(o.snapshot)):
		return &agentsv1.Memory{State: agentsv1.MemorySaved, Snapshot: name}
	}
	return &agentsv1.Memory{State: agentsv1.MemoryRestoring, Snapshot: name}
}

// isOnlyCopy reports whether a snapshot holds the last state of a Pod that is gone.
func isOnlyCopy(snap *paddockv1.SandboxSnapshot) bool {
	return snap.Spec.Purpose == paddockv1.PurposePause || snap.Spec.Purpose == paddockv1.PurposeRecovery
}

func (m memory) pausing() bool {
	return m.step == capture || m.step == saving || m.step == saved
}

// settles reports whether the annotation is to be cleared. After a release it may be gone already, or
// ask for the next pause.
func (m memory) settles(o observed) bool {
	return m.step == abort || m.step == release && o.sandbox.Annotations[paddockv1.PendingSnapshotAnnotation] == o.pending()
}

// pauseOf reports whether snap freezes that Pod, so that it holds the Pod's last moment.
func pauseOf(snap *paddockv1.SandboxSnapshot, pod types.UID) bool {
	return snap != nil && snap.Spec.Purpose == paddockv1.PurposePause && snap.Spec.Source != nil && snap.Spec.Source.PodUID == pod
}

// pauseSnapshot has no owner: it goes when nothing has it pending, which may be after its Sandbox.
func pauseSnapshot(sb *agentsv1.Sandbox, pod *corev1.Pod, destination string) *paddockv1.SandboxSnapshot {
	snap := &paddockv1.SandboxSnapshot{
		Namespace: sb.Namespace, Name: paddockv1.PendingSnapshot(sb),
		Spec: paddockv1.SandboxSnapshotSpec{
			SandboxName: sb.Name,
			Purpose:     paddockv1.PurposePause,
			FilesOnly:   sb.Annotations[paddockv1.FilesOnlyAnnotation] == paddockv1.PendingSnapshot(sb),
			Source:      &paddockv1.SnapshotSource{SandboxUID: sb.UID, NodeName: pod.Spec.NodeName, PodUID: pod.UID},
		},
	}
	for _, key := range []string{paddockv1.MoveAnnotation, paddockv1.RollbackAnnotation} {
		if value, ok := sb.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&snap.ObjectMeta, key, value)
		}
	}
	if destination != "" {
		snap.AssignTo(destination) // It fetches while this Pod is being ended.
	}
	return snap
}

func unavailable(message string) *cause {
	return &cause{reason: paddockv1.SnapshotReasonSourceUnavailable, message: message}
}

// planSandbox plans the one write to the Sandbox itself that goes before its status: a pause at
// expiry, or else the upkeep of its annotations.
func (p *plan) planSandbox(o observed) {
	if p.step == free && dueAction(o.expiry(), o.now) == agentsv1.ExpiryPause {
		if paused := o.pausedAtExpiry(); paused != nil {
			p.update = append(p.update, change{o.sandbox, paused})
			return
		}
	}
	if wanted := wantedAnnotations(o, p.step); !maps.Equal(wanted, o.sandbox.Annotations) {
		sb := o.sandbox.DeepCopy()
		sb.Annotations = wanted
		p.update = append(p.update, change{o.sandbox, sb})
	}
}

// wantedAnnotations removes the requests that are used up, and puts back the name of a pause's
// snapshot that a tool such as "kubectl replace" has dropped.
func wantedAnnotations(o observed, s step) map[string]string {
	wanted := map[string]string{}
	maps.Copy(wanted, o.sandbox.Annotations)
	if o.sandbox.Suspended() {
		delete(wanted, paddockv1.NextLeaseAnnotation)
	}
	if o.pending() == "" {
		delete(wanted, paddockv1.RollbackAnnotation)
	}
	if s == recovering && o.recovery != nil && o.recovery.Captured() {
		delete(wanted, paddockv1.MoveAnnotation)
		wanted[paddockv1.PendingSnapshotAnnotation] = o.recovery.Name
	}
	saved, discarded := o.sandbox.Status.Memory.SavedIn(), wanted[paddockv1.DiscardSnapshotAnnotation]
	// The request must stay for as long as status names the snapshot, or that would be pending again.
	if discarded != "" && discarded != saved {
		delete(wanted, paddockv1.DiscardSnapshotAnnotation)
		if wanted[paddockv1.PendingSnapshotAnnotation] == discarded {
			delete(wanted, paddockv1.PendingSnapshotAnnotation)
			delete(wanted, paddockv1.MoveAnnotation)
		}
	}
	if saved != "" && saved != discarded && s != release {
		wanted[paddockv1.PendingSnapshotAnnotation] = saved
	}
	return wanted
}
