package pods

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

func isFinal(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

func (s *state) phase(pod *corev1.Pod) corev1.PodPhase {
	if isFinal(pod.Status.Phase) {
		return pod.Status.Phase
	}
	failed, ended, begun := false, 0, false
	for _, c := range startOrder(pod) {
		status := s.containers[c.Name]
		end := status.State.Terminated
		switch roleOf(pod, c) {
		case setup:
			if end != nil && end.ExitCode != 0 {
				return corev1.PodFailed
			}
		case app:
			begun = begun || status.State.Waiting == nil || status.LastTerminationState.Terminated != nil
			if end != nil {
				ended, failed = ended+1, failed || end.ExitCode != 0
			}
		}
	}
	switch all := ended == len(pod.Spec.Containers); {
	case s.reason != "", all && failed:
		return corev1.PodFailed
	case all:
		return corev1.PodSucceeded
	case begun:
		return corev1.PodRunning
	}
	return corev1.PodPending
}

// status is the Pod's status with the node's part of it brought up to date.
func (s *state) status(pod *corev1.Pod, hostIP string, now time.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase, status.Reason, status.Message = s.phase(pod), s.reason, s.message
	if isFinal(status.Phase) && !isFinal(pod.Status.Phase) && s.anyRunning() {
		status.Phase = corev1.PodRunning // Whoever replaces a finished Pod counts on its processes being gone.
	}
	status.ObservedGeneration, status.StartTime = pod.Generation, new(seconds(s.startTime))
	status.HostIP, status.HostIPs = hostIP, []corev1.HostIP{{IP: hostIP}}
	if s.ip != "" {
		status.PodIP, status.PodIPs = s.ip, []corev1.PodIP{{IP: s.ip}}
	}

	var uninitialized, unready []string
	status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses = nil, nil, nil
	for _, c := range startOrder(pod) {
		cs, role := s.containers[c.Name], roleOf(pod, c)
		if role == setup {
			cs = withoutRerun(pod, cs)
			cs.Ready = cs.State.Terminated != nil && cs.State.Terminated.ExitCode == 0
		}
		if role == app {
			status.ContainerStatuses = append(status.ContainerStatuses, cs)
		} else {
			status.InitContainerStatuses = append(status.InitContainerStatuses, cs)
		}
		if role == setup && !cs.Ready || role == sidecar && status.Phase == corev1.PodPending && !isTrue(cs.Started) {
			uninitialized = append(uninitialized, c.Name)
		}
		if role != setup && (!cs.Ready || isFinal(status.Phase)) {
			unready = append(unready, c.Name)
		}
	}
	for _, c := range pod.Spec.EphemeralContainers {
		status.EphemeralContainerStatuses = append(status.EphemeralContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: waiting(paddock.PodReasonUnsupported, "A Paddock node cannot honour spec.ephemeralContainers"),
		})
	}

	set := func(kind corev1.PodConditionType, holds bool, reason, message string) {
		setCondition(&status, corev1.PodCondition{Type: kind, Reason: reason, Message: message}, holds, now)
	}
	unless := func(kind corev1.PodConditionType, pending []string, reason, what string) {
		if len(pending) == 0 {
			set(kind, true, "", "")
		} else {
			set(kind, false, reason, fmt.Sprintf("%s: %v", what, pending))
		}
	}
	set(corev1.PodReadyToStartContainers, s.ip != "" && !isFinal(status.Phase), "", "")
	unless(corev1.PodInitialized, uninitialized, "ContainersNotInitialized", "init containers still to finish")
	unless(corev1.ContainersReady, unready, "ContainersNotReady", "containers that are not ready")
	switch {
	case len(unready) > 0:
		unless(corev1.PodReady, unready, "ContainersNotReady", "containers that are not ready")
	case s.unresponsive:
		set(corev1.PodReady, false, reasonUnresponsive, "the sandbox's kernel is stuck in saving it")
	case s.diskPressure:
		set(corev1.PodReady, false, reasonDiskPressure, diskPressureMessage)
	default:
		unless(corev1.PodReady, closedGates(pod), "ReadinessGatesNotReady", "readiness gates that are not True")
	}
	if pod.Annotations[paddock.SnapshotAnnotation] != "" {
		set(paddock.PodRestored, s.restoredFrom != "", string(s.restoredFrom), "")
	}
	s.lost.report(&status, now)
	return status
}

func (s *state) anyRunning() bool {
	for _, c := range s.containers {
		if c.State.Running != nil {
			return true
		}
	}
	return false
}

// withoutRerun hides that an init container runs again in a new sandbox, where the API server would
// refuse to hear of it: only under restartPolicy Always may a container that has succeeded restart.
func withoutRerun(pod *corev1.Pod, status corev1.ContainerStatus) corev1.ContainerStatus {
	for _, stored := range pod.Status.InitContainerStatuses {
		if stored.Name == status.Name && stored.State.Terminated != nil && status.State.Terminated == nil &&
			pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			return stored
		}
	}
	return status
}

func closedGates(pod *corev1.Pod) (closed []string) {
	for _, gate := range pod.Spec.ReadinessGates {
		if !holds(&pod.Status, gate.ConditionType) {
			closed = append(closed, string(gate.ConditionType))
		}
	}
	return closed
}

func holds(status *corev1.PodStatus, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func setCondition(status *corev1.PodStatus, c corev1.PodCondition, holds bool, now time.Time) {
	c.Status, c.LastTransitionTime = corev1.ConditionFalse, seconds(now)
	if holds {
		c.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(old corev1.PodCondition) bool { return old.Type == c.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, c)
		return
	}
	if old := status.Conditions[i]; old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = c
}
