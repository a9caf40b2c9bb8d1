package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// holdsMemory reports whether evicting a Sandbox's Pod from a Paddock node could lose its memory.
func holdsMemory(pod *corev1.Pod, sb *agentsv1.Sandbox) bool {
	switch statuses := pod.Status.ContainerStatuses; pod.Status.Phase {
	case corev1.PodRunning:
		return len(statuses) == 0 || slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil })
	case corev1.PodPending:
		return paddockv1.PendingSnapshot(sb) != "" && !sb.Is(agentsv1.SandboxConditionStalled)
	}
	return false
}

// stays reports whether a drain that began at a time leaves a Pod alone: it runs nothing, or belongs
// to the node, or was put there in spite of the cordon and would only come back.
func stays(pod *corev1.Pod, began time.Time) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && owner.Kind == "DaemonSet" ||
		pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		pod.CreationTimestamp.After(began) && slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon)
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
}

// sandboxName names the Sandbox that controls a Pod, or is "".
func sandboxName(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Sandbox" && owner.APIVersion == agentsv1.GroupVersion.String() {
		return owner.Name
	}
	return ""
}

func inPool(sb *agentsv1.Sandbox) bool {
	owner := metav1.GetControllerOfNoCopy(sb)
	return owner != nil && owner.Kind == "SandboxWarmPool" && owner.APIVersion == extv1.GroupVersion.String()
}

func isPaddockNode(node *corev1.Node) bool {
	return node != nil && node.Labels[paddockv1.NodeLabel] == "true"
}
