package sandbox

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	firstBackoff = 5 * time.Second
	maxBackoff   = 5 * time.Minute
)

func (p *plan) planPod(o observed) {
	pod := o.pod()
	if len(o.extraPods) > 0 {
		p.block(&cause{
			reason:  agentsv1.SandboxReasonMultiplePods,
			message: fmt.Sprintf("Pod %q also has this Sandbox as its controller", o.extraPods[0]),
			stall:   agentsv1.SandboxReasonMultiplePods,
		})
	}
	switch {
	case p.step == capture:
		snap := pauseSnapshot(o.sandbox, pod, o.likelyNode)
		snap.Spec.Source.Confinement = o.verdict.Confinement.DeepCopy()
		p.create = append(p.create, snap)
	case p.step == saved:
		p.remove = append(p.remove, pod)
	case p.step == recovering:
		p.planRecovery(o)
	case p.step != free:
	case pod == nil:
		p.planNewPod(o)
	case terminating(pod):
	case !o.meantToRun():
		p.remove, p.holder = append(p.remove, pod), ""
	case o.podLeftByFailedMove(), o.podLeftByFailedRollback():
		p.remove, p.holder = append(p.remove, pod), ""
	case pod.Status.Phase == corev1.PodFailed && recreatesFailedPods(o.sandbox):
		p.planRecreation(pod, o.now)
	default:
		synced := pod.DeepCopy()
		propagate(synced, o.sandbox)
		p.sync(pod, isolate(synced, o.verdict.Confinement))
	}
}

func (p *plan) planNewPod(o observed) {
	name := paddockv1.StartingSnapshot(o.sandbox)
	if o.pending() != "" || name != "" && o.meantToRun() {
		p.block(unusable(o, name))
	}
	switch {
	case !o.meantToRun():
	case o.existingPod != nil:
		p.blockOn("Pod", o.existingPod, o.sandbox)
	case o.unconfined() != nil:
		p.block(o.unconfined())
	case p.blocked == nil:
		p.create = append(p.create, place(isolate(newPod(o.sandbox, o.start()), o.verdict.Confinement), o))
	}
}

// planRecreation replaces a failed Pod, but no sooner after its creation than the backoff allows.
func (p *plan) planRecreation(pod *corev1.Pod, now time.Time) {
	age := now.Sub(pod.CreationTimestamp.Time)
	if age > 2*maxBackoff {
		p.recreations = 0
	}
	if backoff := min(firstBackoff<<min(p.recreations, 10), maxBackoff); age < backoff {
		p.wakeIn(backoff - age)
		return
	}
	p.remove = append(p.remove, pod)
	p.recreations++
}

func recreatesFailedPods(sb *agentsv1.Sandbox) bool {
	return sb.Spec.FailedPodPolicy == agentsv1.FailedPodPolicyRecreate
}

// unusable says why no Pod can start from a snapshot, or is nil. The node waits for a capture that
// is in progress, so that is no obstacle.
func unusable(o observed, name string) *cause {
	switch snap := o.start(); {
	case snap == nil && name == o.sandbox.Status.Memory.SavedIn():
		return stalled(agentsv1.SandboxReasonSnapshotNotFound,
			fmt.Sprintf(`Snapshot %q does not exist. To start afresh, run "paddock resume %s --discard"`, name, o.sandbox.Name))
	case snap == nil:
		return stalled(agentsv1.SandboxReasonSnapshotNotFound, fmt.Sprintf("Snapshot %q does not exist", name))
	case snap.Failed():
		return stalled(agentsv1.SandboxReasonSnapshotFailed, fmt.Sprintf("Snapshot %q failed: %s", name, snap.Outcome().Message))
	case snap.Spec.Source == nil:
		return &cause{reason: agentsv1.SandboxReasonDependenciesNotReady, message: fmt.Sprintf("Waiting for snapshot %q", name)}
	}
	return nil
}

func stalled(reason, message string) *cause {
	return &cause{reason: reason, message: message, stall: reason}
}
