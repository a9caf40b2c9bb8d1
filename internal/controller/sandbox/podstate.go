package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const reasonStartError = "StartError"

var podStarting = cause{reason: agentsv1.SandboxReasonDependenciesNotReady, message: "Pod is starting", routine: true}

func startedFrom(pod *corev1.Pod, snapshot string) bool {
	return pod.Annotations[paddockv1.SnapshotAnnotation] == snapshot
}

func restored(pod *corev1.Pod) bool {
	return kube.PodCondition(pod, paddockv1.PodRestored).Status == corev1.ConditionTrue
}

func restoreFailed(pod *corev1.Pod) bool {
	return pod.Status.Reason == paddockv1.PodReasonRestoreFailed
}

// hasRun reports whether the Pod's processes are running or ever were.
func hasRun(pod *corev1.Pod) bool {
	if restoreFailed(pod) {
		return false
	}
	return pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodSucceeded || restored(pod) ||
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			end := c.State.Terminated
			return end != nil && !end.StartedAt.IsZero() && end.Reason != reasonStartError
		})
}

// podFailure says why a Pod in phase Failed did.
func podFailure(pod *corev1.Pod) *cause {
	failure := &cause{reason: agentsv1.SandboxReasonPodFailed, message: sentence("Pod failed", pod.Status.Reason, pod.Status.Message)}
	if pod.Status.Reason == paddockv1.PodReasonUnsupported {
		failure.stall = pod.Status.Reason
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 && pod.Status.Reason == "" {
			failure.message = sentence(failure.message, exitOf(c.Name, end))
			if end.Reason == reasonStartError {
				failure.stall = end.Reason
			}
			break
		}
	}
	return failure
}

// podDelay says what a Pod that has not ended is waiting for.
func podDelay(pod *corev1.Pod) cause {
	if scheduled := kube.PodCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		delay := notReady(sentence("Pod is not scheduled", scheduled.Reason, scheduled.Message))
		// The scheduler gives the same reason for a volume that is still being provisioned. Only its message differs.
		if scheduled.Reason == corev1.PodReasonUnschedulable && !strings.Contains(strings.ToLower(scheduled.Message), "persistentvolumeclaim") {
			delay.stall = scheduled.Reason
		}
		return delay
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if message, stall := containerDelay(c); message != "" {
			return cause{reason: agentsv1.SandboxReasonDependenciesNotReady, message: message, stall: stall}
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return notReady(sentence("Pod is Running but not Ready", kube.PodCondition(pod, corev1.PodReady).Message))
	}
	return podStarting
}

func notReady(message string) cause {
	return cause{reason: agentsv1.SandboxReasonDependenciesNotReady, message: message}
}

// containerDelay returns no message for a container that is running, done, or simply starting.
func containerDelay(c corev1.ContainerStatus) (message, stall string) {
	end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	if c.State.Running == nil && end != nil && end.Reason == reasonStartError {
		return sentence("Pod is not Ready", exitOf(c.Name, end)), end.Reason
	}
	waiting := c.State.Waiting
	if waiting == nil {
		return "", ""
	}
	message = sentence(fmt.Sprintf("Container %q is waiting", c.Name), waiting.Reason, waiting.Message)
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing", paddockv1.ContainerReasonPulling:
		if waiting.Message == "" {
			return "", ""
		}
		return message, ""
	}
	if end != nil {
		message = sentence(message, exitOf(c.Name, end))
	}
	return message, waiting.Reason
}

func exitOf(container string, end *corev1.ContainerStateTerminated) string {
	return sentence(fmt.Sprintf("container %q exited with code %d", container, end.ExitCode), end.Reason, end.Message)
}

// sentence joins the parts that are not empty with colons.
func sentence(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}
