package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const (
	yes = metav1.ConditionTrue
	no  = metav1.ConditionFalse
)

var hasExpired = cause{reason: agentsv1.SandboxReasonExpired, message: "Sandbox has expired"}

func conditions(o observed, p plan, fault *cause) []metav1.Condition {
	list := slices.Clone(o.sandbox.Status.Conditions)
	set := func(t agentsv1.ConditionType, status metav1.ConditionStatus, c cause) {
		meta.SetStatusCondition(&list, metav1.Condition{
			Type:               t.String(),
			Status:             status,
			Reason:             c.reason,
			Message:            clip(c.message),
			LastTransitionTime: metav1.NewTime(o.now),
		})
	}
	// lower is for conditions that are absent until they are first True.
	lower := func(t agentsv1.ConditionType, reason, message string) {
		if meta.FindStatusCondition(list, t.String()) != nil {
			set(t, no, cause{reason: reason, message: message})
		}
	}

	status, ready := readiness(o, p, fault)
	set(agentsv1.SandboxConditionReady, status, ready)
	status, why := suspension(o, p)
	set(agentsv1.SandboxConditionSuspended, status, why)
	status, why = scheduling(o)
	set(agentsv1.SandboxConditionPodScheduled, status, why)

	if end := finish(o); end != nil {
		set(agentsv1.SandboxConditionFinished, yes, *end)
	} else if pod := o.pod(); pod != nil && !kube.PodEnded(pod) {
		lower(agentsv1.SandboxConditionFinished, agentsv1.SandboxReasonNotFinished, "Pod has not ended")
	}
	if stall := cmp.Or(fault, p.blocked, &ready); stall.stall != "" && !o.expired() {
		set(agentsv1.SandboxConditionStalled, yes, cause{reason: stall.stall, message: stall.message})
	} else {
		lower(agentsv1.SandboxConditionStalled, agentsv1.SandboxReasonNotStalled, "Nothing stands in the way")
	}
	switch {
	case o.rollingBack() && (p.step == turnBack || p.step == abort):
		set(paddockv1.SandboxConditionRollbackFailed, yes, *p.pauseFailure)
	case o.rollingBack():
		lower(paddockv1.SandboxConditionRollbackFailed, paddockv1.SandboxReasonRollbackStarted, "Another rollback has begun")
	case p.step == turnBack, p.step == abort && o.moving():
		set(paddockv1.SandboxConditionMoveFailed, yes, *p.pauseFailure)
	case p.step == abort:
		set(agentsv1.SandboxConditionPauseFailed, yes, *p.pauseFailure)
	case p.pausing() && o.moving():
		lower(paddockv1.SandboxConditionMoveFailed, paddockv1.SandboxReasonMoveStarted, "Another move has begun")
	case p.pausing():
		lower(agentsv1.SandboxConditionPauseFailed, agentsv1.SandboxReasonPauseStarted, "Another pause has begun")
	}
	if missing := o.verdict.Missing; missing != "" {
		set(agentsv1.SandboxConditionNetworkPolicyMissing, yes, cause{reason: agentsv1.SandboxReasonNetworkPolicyMissing, message: "Connections are refused: " + missing})
	} else {
		lower(agentsv1.SandboxConditionNetworkPolicyMissing, agentsv1.SandboxReasonNetworkPolicyFound, "A NetworkPolicy selects the Sandbox")
	}
	if p.loss != nil && !followsLostPod(o, p.loss) {
		set(agentsv1.SandboxConditionStateLost, yes, *p.loss)
		meta.FindStatusCondition(list, agentsv1.SandboxConditionStateLost.String()).LastTransitionTime = timeOfLoss(o, p.loss)
	}
	for i := range list {
		list[i].ObservedGeneration = o.sandbox.Generation
	}
	return list
}

func readiness(o observed, p plan, fault *cause) (metav1.ConditionStatus, cause) {
	pod := o.pod()
	switch {
	case o.expired():
		return no, hasExpired
	case fault != nil:
		return no, *fault
	case o.sandbox.Suspended() && o.podGone(p):
		return no, cause{reason: agentsv1.SandboxReasonSuspended, message: "Sandbox is suspended"}
	case o.sandbox.Suspended():
		return no, cause{reason: agentsv1.SandboxReasonSuspended, message: "Sandbox is suspending"}
	case p.blocked != nil:
		return no, *p.blocked
	case p.pausing() && o.moving():
		return no, notReady("Sandbox is moving")
	case p.pausing() && o.rollingBack():
		return no, notReady("Sandbox is rolling back")
	case p.step == turnBack && o.rollingBack(), o.podLeftByFailedRollback():
		return no, notReady("Sandbox is returning from a rollback that failed")
	case p.step == turnBack, o.podLeftByFailedMove():
		return no, notReady("Sandbox is returning from a move that failed")
	case p.pausing():
		return no, notReady("Sandbox is finishing a pause")
	case pod == nil:
		return no, podStarting
	case terminating(pod):
		return no, cause{reason: agentsv1.SandboxReasonPodTerminating, message: "Pod is terminating"}
	case restoreFailed(pod):
		return no, *stalled(agentsv1.SandboxReasonRestoreFailed, sentence("The snapshot could not be restored", pod.Status.Message))
	case finish(o) != nil:
		return no, *finish(o)
	case kube.PodEnded(pod):
		failure := podFailure(pod)
		failure.reason, failure.message = agentsv1.SandboxReasonDependenciesNotReady, failure.message+"; it will be recreated"
		return no, *failure
	case kube.PodCondition(pod, corev1.PodReady).Status != corev1.ConditionTrue || len(pod.Status.PodIPs) == 0:
		return no, podDelay(pod)
	case o.hasService():
		return yes, cause{reason: agentsv1.SandboxReasonDependenciesReady, message: "Pod is Ready; Service Exists"}
	}
	return yes, cause{reason: agentsv1.SandboxReasonDependenciesReady, message: "Pod is Ready"}
}

// podGone reports whether the Pod is gone and its memory accounted for.
func (o observed) podGone(p plan) bool {
	return o.pod() == nil && p.step == free
}

func suspension(o observed, p plan) (metav1.ConditionStatus, cause) {
	switch {
	case !o.sandbox.Suspended():
		return no, cause{reason: agentsv1.SandboxReasonNotSuspended, message: "Sandbox is not suspended"}
	case !o.podGone(p):
		return no, cause{reason: agentsv1.SandboxReasonSuspendedPodNotTerminated, message: "Pod is terminating. Sandbox is suspending"}
	case o.existingPod != nil && ownershipOf(o.existingPod, o.sandbox) == foreign:
		return no, cause{reason: agentsv1.SandboxReasonSuspendedPodNotOwned, message: "Refused to delete pod because it is not owned by this sandbox"}
	}
	return yes, cause{reason: agentsv1.SandboxReasonSuspendedPodTerminated, message: "Pod has been terminated. Sandbox is suspended"}
}

func scheduling(o observed) (metav1.ConditionStatus, cause) {
	pod := o.pod()
	if o.expired() {
		return no, hasExpired
	}
	if pod == nil {
		return no, cause{reason: agentsv1.SandboxReasonPodAbsent, message: "Sandbox has no backing Pod"}
	}
	c := kube.PodCondition(pod, corev1.PodScheduled)
	if c.Status == corev1.ConditionTrue {
		return yes, cause{reason: agentsv1.SandboxReasonPodScheduled, message: c.Message}
	}
	return cmp.Or(metav1.ConditionStatus(c.Status), metav1.ConditionUnknown),
		cause{reason: cmp.Or(c.Reason, agentsv1.SandboxReasonPodSchedulingUnknown), message: c.Message}
}

// finish says how the Pod came to its end, or is nil. One that was told to stop has not finished.
func finish(o observed) *cause {
	switch pod := o.pod(); {
	case pod == nil, terminating(pod), restoreFailed(pod):
	case o.onPaddockNode && !hasFinished(pod):
	case pod.Status.Phase == corev1.PodSucceeded:
		return &cause{reason: agentsv1.SandboxReasonPodSucceeded, message: "Pod completed successfully"}
	case pod.Status.Phase == corev1.PodFailed && !recreatesFailedPods(o.sandbox):
		return podFailure(pod)
	}
	return nil
}

// Every interface shows these sentences to its user.
const (
	filesLost     = "What it wrote outside a PersistentVolumeClaim is gone"
	processesLost = "The Pod's processes were started again without their memory"
)

// lossWindow is how long after the loss of a Pod a command that fails is put down to its missing files.
const lossWindow = 10 * time.Minute

func podLost(uid types.UID) *cause {
	return &cause{reason: agentsv1.SandboxReasonPodLost, message: sentence(filesLost, fmt.Sprintf("its Pod with UID %s was deleted", uid))}
}

// lossInPod is the loss that a Pod's node reports, or nil. That of a Pod that is being deleted must
// not hide the loss of the Pod itself.
func lossInPod(pod *corev1.Pod) *cause {
	switch lost := kube.PodCondition(pod, paddockv1.PodStateLost); {
	case lost.Status != corev1.ConditionTrue, terminating(pod):
		return nil
	case lost.Reason == paddockv1.StateLostReasonSandboxLost:
		return &cause{reason: agentsv1.SandboxReasonSandboxLost, message: sentence(filesLost, lost.Message)}
	case lost.Reason == paddockv1.StateLostReasonRecovered, lost.Reason == paddockv1.StateLostReasonFilesRecovered:
		recovery := &agentsv1.Recovery{Time: lost.LastProbeTime, FilesOnly: lost.Reason == paddockv1.StateLostReasonFilesRecovered}
		return &cause{reason: agentsv1.SandboxReasonRecovered, message: lost.Message, recovery: recovery}
	default:
		return &cause{reason: agentsv1.SandboxReasonProcessesRestarted, message: sentence(processesLost, lost.Message)}
	}
}

// followsLostPod reports whether loss is a restart in the aftermath of a lost Pod. The condition has
// room for one loss, and that of the files is the one that users must hear of.
func followsLostPod(o observed, loss *cause) bool {
	told := meta.FindStatusCondition(o.sandbox.Status.Conditions, agentsv1.SandboxConditionStateLost.String())
	return loss.reason == agentsv1.SandboxReasonProcessesRestarted && told != nil &&
		told.Reason == agentsv1.SandboxReasonPodLost && timeOfLoss(o, loss).Sub(told.LastTransitionTime.Time) < lossWindow
}

// timeOfLoss is the lastTransitionTime of condition StateLost. That stays True, so its time is what
// tells a second loss from the first.
func timeOfLoss(o observed, loss *cause) metav1.Time {
	if loss.reason != agentsv1.SandboxReasonPodLost {
		if at := kube.PodCondition(o.pod(), paddockv1.PodStateLost).LastTransitionTime; !at.IsZero() {
			return at
		}
	}
	if told := meta.FindStatusCondition(o.sandbox.Status.Conditions, agentsv1.SandboxConditionStateLost.String()); told != nil && told.Message == loss.message {
		return told.LastTransitionTime
	}
	return metav1.NewTime(o.now.Truncate(time.Second))
}
