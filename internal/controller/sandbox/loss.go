package sandbox

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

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
