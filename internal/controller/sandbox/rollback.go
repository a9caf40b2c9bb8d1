package sandbox

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// A rollback is a pause of a Sandbox that stays meant to run, whose next Pod starts from another
// snapshot, the target. The pause stays pending until that Pod has run, so a rollback that fails turns
// back: its annotation is removed, and the Sandbox resumes. One that has no memory to save has its
// target pending, and nothing to turn back to.

func (o observed) rollingBack() bool { return paddockv1.RollingBackTo(o.sandbox) != "" }

func (o observed) mayTurnBack() bool {
	return o.rollingBack() && paddockv1.RollingBackTo(o.sandbox) != o.pending()
}

// start is the snapshot that the next Pod starts from.
func (o observed) start() *paddockv1.SandboxSnapshot {
	if o.mayTurnBack() {
		return o.target
	}
	return o.snapshot
}

// startedFor reports whether a Pod has started from a pending snapshot, or in its place.
func startedFor(pod *corev1.Pod, pending string) bool {
	return startedFrom(pod, pending) || pending != "" && pod.Annotations[paddockv1.RollbackFromAnnotation] == pending
}

// podLeftByFailedRollback reports whether the Pod is what remains of a rollback that has turned back.
func (o observed) podLeftByFailedRollback() bool {
	pod := o.pod()
	return pod != nil && startedFor(pod, o.pending()) && !startedFrom(pod, paddockv1.StartingSnapshot(o.sandbox)) && !hasRun(pod)
}

// awaitsTarget reports whether it is too early to freeze the Pod. Only the copy of a checkpoint is
// quick and sure enough to overlap with that.
func (o observed) awaitsTarget() bool {
	return o.mayTurnBack() && !o.target.Captured() && (o.target.Spec.Source == nil || o.target.Spec.Source.CheckpointID == "")
}

// rollbackRefusal says why no Pod can start from the target, or is nil.
func rollbackRefusal(o observed) *cause {
	if !o.mayTurnBack() {
		return nil
	}
	switch target, verdict := o.target, o.targetVerdict; {
	case target == nil:
		return &cause{reason: agentsv1.SandboxReasonSnapshotNotFound, message: fmt.Sprintf("snapshot %q does not exist", paddockv1.RollingBackTo(o.sandbox))}
	case target.Failed():
		return &cause{reason: target.Outcome().Reason, message: target.Outcome().Message}
	case !target.Captured() && target.Spec.Source != nil && !o.nodes.IsReady(target.Spec.Source.NodeName):
		return unavailable(fmt.Sprintf("node %s, which has that state, is not ready", target.Spec.Source.NodeName))
	case target.Captured() && !hasContainersOf(o.sandbox, target):
		return &cause{reason: agentsv1.SandboxReasonInvalidConfiguration, message: "its containers or their images have changed since then"}
	case verdict.Refusal != nil:
		return &cause{reason: verdict.Refusal.Reason, message: verdict.Refusal.Message}
	case verdict.Missing != o.verdict.Missing:
		return &cause{reason: agentsv1.SandboxReasonLessConfined, message: "that state is confined further: " + verdict.Missing}
	}
	return nil
}

// rollbackFailure says why a rollback should turn back from the Pod that was to end it, or is nil.
func rollbackFailure(o observed, pod *corev1.Pod) *cause {
	switch {
	case !o.mayTurnBack() || !startedFrom(pod, paddockv1.RollingBackTo(o.sandbox)) || hasRun(pod) || terminating(pod):
		return nil
	case kube.PodEnded(pod):
		return &cause{reason: cmp.Or(pod.Status.Reason, agentsv1.SandboxReasonPodFailed), message: pod.Status.Message}
	}
	if delay := podDelay(pod); delay.stall != "" {
		return &cause{reason: delay.stall, message: delay.message}
	}
	return nil
}

// hasContainersOf reports whether a Sandbox has the containers and the images of a captured snapshot.
func hasContainersOf(sb *agentsv1.Sandbox, snap *paddockv1.SandboxSnapshot) bool {
	spec := &sb.Spec.PodTemplate.Spec
	return slices.EqualFunc(slices.Concat(spec.Containers, spec.InitContainers), snap.Status.Containers,
		func(c corev1.Container, saved paddockv1.SnapshotContainer) bool {
			return c.Name == saved.Name && c.Image == saved.Image
		})
}
