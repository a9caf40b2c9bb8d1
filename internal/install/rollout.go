package install

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// rollout is a workload's progress.
type rollout struct {
	available bool
	// waiting is "" once the current spec has been seen, and its Pods are all there and the only ones.
	waiting string
	// problem describes a problem that waiting will not fix.
	problem string
}

func serverRollout(d *appsv1.Deployment, pods []corev1.Pod) rollout {
	const name = "Deployment " + serverName
	if d == nil {
		return rollout{waiting: name + " is missing"}
	}
	want, s := ptr.Deref(d.Spec.Replicas, 1), d.Status
	r := rollout{available: s.AvailableReplicas > 0}
	if s.ObservedGeneration < d.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.AvailableReplicas != want {
		r.waiting = fmt.Sprintf("%s wants %d Pods: %d updated, %d available", name, want, s.UpdatedReplicas, s.AvailableReplicas)
	}
	for _, c := range s.Conditions {
		if c.Reason == "ProgressDeadlineExceeded" || c.Type == appsv1.DeploymentReplicaFailure {
			r.problem = name + ": " + c.Message
		}
	}
	r.problem = cmp.Or(podProblem(pods, serverName), r.problem)
	return r
}

func nodeRollout(d *appsv1.DaemonSet, pods []corev1.Pod) rollout {
	const name = "DaemonSet " + nodeName
	if d == nil {
		return rollout{waiting: name + " is missing"}
	}
	want, s := d.Status.DesiredNumberScheduled, d.Status
	r := rollout{available: s.NumberAvailable > 0}
	switch {
	case s.ObservedGeneration < d.Generation || s.UpdatedNumberScheduled != want || s.NumberAvailable != want:
		r.waiting = fmt.Sprintf("%s wants %d Pods: %d updated, %d available", name, want, s.UpdatedNumberScheduled, s.NumberAvailable)
		r.problem = podProblem(pods, nodeName)
	case want == 0:
		r.problem = name + " has no host to run sandboxes on: see spec.workloads"
	}
	return r
}

// podProblem says why the first of a component's Pods that cannot start does not.
func podProblem(pods []corev1.Pod, component string) (first string) {
	for i := range pods {
		pod := &pods[i]
		if cause := stuckOn(pod); cause != "" && pod.Labels[componentLabel] == component {
			if problem := "Pod " + pod.Name + ": " + cause; first == "" || problem < first {
				first = problem
			}
		}
	}
	return first
}

func stuckOn(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Reason == corev1.PodReasonUnschedulable {
			return c.Message
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.State.Running == nil && ended != nil && ended.ExitCode != 0 && pod.DeletionTimestamp == nil:
			said := strings.TrimSpace(ended.Message)
			return fmt.Sprintf("exit code %d: %s", ended.ExitCode, said[strings.LastIndex(said, "\n")+1:])
		case waiting != nil && waiting.Message != "":
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}
