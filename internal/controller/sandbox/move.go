package sandbox

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

// A move is a pause of a Sandbox that stays meant to run, with a destination for the next Pod. Both
// Pods have one name, so the second cannot exist until the first one's node has ended it. A move
// that fails after that turns back: its destination becomes the node that it came from.

func (o observed) destination() string {
	return paddockv1.MovingTo(o.sandbox)
}

func (o observed) moving() bool {
	return o.destination() != "" && !o.sandbox.Suspended()
}

// sourceNode is the node that a move began on, or "" if there is no move or that node is gone.
func (o observed) sourceNode() string {
	if snap := o.snapshot; o.destination() != "" && snap != nil && snap.Spec.Source != nil && o.nodes.Has(snap.Spec.Source.NodeName) {
		return snap.Spec.Source.NodeName
	}
	return ""
}

func (o observed) returning() bool {
	return o.sourceNode() != "" && o.sourceNode() == o.destination()
}

// podLeftByFailedMove reports whether the Pod is what remains of a move that has turned back.
func (o observed) podLeftByFailedMove() bool {
	pod := o.pod()
	return o.returning() && pod != nil && pod.Spec.NodeName != o.sourceNode() && !hasRun(pod)
}

// moveRefusal says why a Pod should not even be frozen for its move, or is nil.
func moveRefusal(o observed, pod *corev1.Pod) *cause {
	if !o.moving() {
		return nil
	}
	if anchor := placement.Anchor(o.sandbox); anchor != "" {
		return unavailable(anchor)
	}
	if refusal := o.unconfined(); refusal != nil {
		return refusal
	}
	if refusal := o.nodes.Refusal(pod.Spec.NodeName, o.destination()); refusal != "" {
		return &cause{reason: corev1.PodReasonUnschedulable, message: refusal}
	}
	return nil
}

// moveFailure says why a move should turn back from the Pod that was to end it, or is nil.
func moveFailure(o observed, pod *corev1.Pod) *cause {
	if o.sourceNode() == "" || o.returning() || hasRun(pod) || terminating(pod) {
		return nil
	}
	if kube.PodEnded(pod) {
		return &cause{
			reason:  cmp.Or(pod.Status.Reason, agentsv1.SandboxReasonPodFailed),
			message: sentence(fmt.Sprintf("node %q could not run it", pod.Spec.NodeName), pod.Status.Message),
		}
	}
	delay := podDelay(pod)
	if kube.PodCondition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse {
		delay.stall = corev1.PodReasonUnschedulable // Fail the move at once: the sandbox is down while it waits.
	}
	if delay.stall == "" {
		return nil
	}
	return &cause{reason: delay.stall, message: delay.message}
}
