package pods

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// loss is how a Pod last lost its memory. The zero value means that it has not.
type loss struct {
	reason, message string
	at              metav1.Time
}

// loseProcesses records that a running container is to start again. One that has run only briefly
// since the whole sandbox was lost has probably failed because of that, and must not hide it.
func (s *state) loseProcesses(name string, end corev1.ContainerStateTerminated) {
	running := s.containers[name].State.Running
	if running == nil || s.lost.reason == paddock.StateLostReasonSandboxLost && end.FinishedAt.Sub(running.StartedAt.Time) < backoffReset {
		return
	}
	s.lost = loss{paddock.StateLostReasonRestarted, describeEnd(name, end), end.FinishedAt}
}

// report sets the condition. Its time is that of the latest loss, though it was True before.
func (l loss) report(status *corev1.PodStatus, now time.Time) {
	if l.reason == "" {
		return
	}
	setCondition(status, corev1.PodCondition{Type: paddock.PodStateLost, Reason: l.reason, Message: l.message}, true, now)
	for i := range status.Conditions {
		if status.Conditions[i].Type == paddock.PodStateLost {
			status.Conditions[i].LastTransitionTime = l.at
		}
	}
}
