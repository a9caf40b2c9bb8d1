package sandbox

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// A Pod's node recovers it from anything but its deletion. After that, the Sandbox waits for the Pod to
// be gone, has its last checkpoint made a snapshot, and resumes from that as from a pause.

const (
	// maxCheckpointNodes bounds status.checkpointNodes.
	maxCheckpointNodes = 8
	// recoveryRecheck is how soon a node that has become ready, or is no longer, is noticed.
	recoveryRecheck = 5 * time.Second
	// recoveryRetry spaces the tries of a recovery that has failed although there is a checkpoint.
	recoveryRetry = 30 * time.Second
)

// checkpointNodes returns status.checkpointNodes.
func checkpointNodes(o observed, m memory) []string {
	before := o.sandbox.Status.CheckpointNodes
	if !o.livePodIs(m.holder) {
		return before
	}
	node := o.pod().Spec.NodeName
	nodes := append([]string{node}, slices.DeleteFunc(slices.Clone(before), func(name string) bool { return name == node })...)
	return nodes[:min(len(nodes), maxCheckpointNodes)]
}

// hasFinished is kube.PodEnded, but not of a Pod that Kubernetes marks as failed because its node is gone.
func hasFinished(pod *corev1.Pod) bool {
	return kube.PodEnded(pod) && kube.PodCondition(pod, corev1.DisruptionTarget).Status != corev1.ConditionTrue
}

// mayRecover reports whether the Pod that held the memory is gone or going, and may have left a checkpoint.
func (o observed) mayRecover() bool {
	sb, pod := o.sandbox, o.pod()
	return sb.Status.PodUID != "" && sb.Status.Memory != nil && len(sb.Status.CheckpointNodes) > 0 && !o.expired() &&
		(pod == nil || pod.UID == sb.Status.PodUID && terminating(pod) && !hasFinished(pod)) &&
		sb.Labels[agentsv1.SandboxWarmPoolLabel] == "" && sb.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.CheckpointIntervalAnnotation] != "off"
}

// hasNoCheckpoint reports whether a recovery has found nothing that the Sandbox could start from.
func (o observed) hasNoCheckpoint() bool {
	snap := o.recovery
	if snap != nil && snap.Failed() && snap.Outcome().Reason == paddockv1.SnapshotReasonCheckpointNotFound {
		own := o.sandbox.Status.CheckpointNodes[0] // While that exists, no other can speak for it.
		return snap.Spec.Source.NodeName == own || !o.nodes.Has(own)
	}
	return snap != nil && snap.Captured() && !hasContainersOf(o.sandbox, snap)
}

// recoveryNode is the lost Pod's if that is ready. Any other can only look in the bucket.
func (o observed) recoveryNode() string {
	own := o.sandbox.Status.CheckpointNodes[0]
	if o.nodes.IsReady(own) {
		return own
	}
	if others := o.nodes.Candidates(&o.sandbox.Spec.PodTemplate.Spec, own, string(o.sandbox.UID)); len(others) > 0 {
		return others[0]
	}
	return ""
}

func (p *plan) planRecovery(o observed) {
	if o.pod() != nil {
		return
	}
	waiting := notReady("Sandbox is going back to the last checkpoint of a Pod that was deleted")
	p.wakeIn(recoveryRecheck)
	switch snap, node := o.recovery, o.recoveryNode(); {
	case snap == nil && node == "":
		waiting.message += ", and no node is ready"
	case snap == nil:
		p.create = append(p.create, &paddockv1.SandboxSnapshot{
			Namespace: o.sandbox.Namespace, Name: paddockv1.RecoverySnapshot(o.sandbox),
			Spec: paddockv1.SandboxSnapshotSpec{
				SandboxName: o.sandbox.Name, Purpose: paddockv1.PurposeRecovery,
				Source: &paddockv1.SnapshotSource{SandboxUID: o.sandbox.UID, NodeName: node, LostPodUID: p.holder, Confinement: o.verdict.Confinement.DeepCopy()},
			},
		})
	case snap.Failed() && o.now.Sub(snap.Outcome().LastTransitionTime.Time) < recoveryRetry:
		waiting = *stalled(agentsv1.SandboxReasonSnapshotFailed, fmt.Sprintf(
			"Its last checkpoint cannot be had, and is tried again: %s. To start afresh, set operatingMode to Suspended and back", snap.Outcome().Message))
	case snap.Failed(), !snap.Captured() && !o.nodes.IsReady(snap.Spec.Source.NodeName):
		p.remove = append(p.remove, snap)
	}
	p.block(&waiting)
}
