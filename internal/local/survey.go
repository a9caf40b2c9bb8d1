package local

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// survey sorts Sandboxes by what stopping the node would do to them.
type survey struct {
	// live have memory that exists nowhere else. That includes those whose pause is under way.
	live []*agentsv1.Sandbox
	// spare are the unclaimed members of pools and their Pods, with nothing worth saving.
	spare []client.Object
	// starting counts those that may be live in a moment.
	starting int
}

func (m *machine) takeSurvey(ctx context.Context) (survey, error) {
	var sandboxes agentsv1.SandboxList
	if err := m.client.List(ctx, &sandboxes); err != nil {
		return survey{}, fmt.Errorf("listing sandboxes: %w", err)
	}
	var pods corev1.PodList
	if err := m.client.List(ctx, &pods); err != nil {
		return survey{}, fmt.Errorf("listing Pods: %w", err)
	}
	return sortSandboxes(sandboxes.Items, pods.Items), nil
}

func sortSandboxes(sandboxes []agentsv1.Sandbox, pods []corev1.Pod) survey {
	podOf := map[types.UID]*corev1.Pod{}
	for i := range pods {
		if owner := metav1.GetControllerOfNoCopy(&pods[i]); owner != nil {
			podOf[owner.UID] = &pods[i]
		}
	}

	var s survey
	for i := range sandboxes {
		sandbox, pod := &sandboxes[i], podOf[sandboxes[i].UID]
		owner := metav1.GetControllerOfNoCopy(sandbox)
		switch {
		case sandbox.DeletionTimestamp != nil:
		case owner != nil && owner.Kind == "SandboxWarmPool":
			s.spare = append(s.spare, sandbox)
			if pod != nil {
				s.spare = append(s.spare, pod)
			}
		case suspended(sandbox) && paddockv1.PendingSnapshot(sandbox) == "":
			// Its owner has asked for the memory to be dropped.
		case pod != nil && hasProcesses(pod):
			s.live = append(s.live, sandbox)
		case !suspended(sandbox) && sandbox.Obstacle() == nil && !sandbox.Is(agentsv1.SandboxConditionFinished):
			s.starting++
		}
	}
	return s
}

func suspended(sandbox *agentsv1.Sandbox) bool {
	return sandbox.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
}

func hasProcesses(pod *corev1.Pod) bool {
	running := func(status corev1.ContainerStatus) bool { return status.State.Running != nil }
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, running)
}
