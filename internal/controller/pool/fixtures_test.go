package pool

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

var now = time.Unix(1e9, 0)

func testTemplate() *extv1.SandboxTemplate {
	t := &extv1.SandboxTemplate{Name: "t"}
	t.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "v1"}}
	return t
}

func testPool(size int32, strategy extv1.SandboxWarmPoolUpdateStrategyType) *extv1.SandboxWarmPool {
	return &extv1.SandboxWarmPool{Name: "p", Spec: extv1.SandboxWarmPoolSpec{
		Replicas: &size, TemplateRef: extv1.SandboxTemplateRef{Name: "t"}, UpdateStrategy: &extv1.SandboxWarmPoolUpdateStrategy{Type: strategy},
	}}
}

const (
	onReplenish = extv1.OnReplenishSandboxWarmPoolUpdateStrategyType
	recreate    = extv1.RecreateSandboxWarmPoolUpdateStrategyType
)

type trait func(*agentsv1.Sandbox)

func member(name string, age time.Duration, traits ...trait) *agentsv1.Sandbox {
	sb := newMember(testPool(1, onReplenish), testTemplate())
	sb.Name, sb.CreationTimestamp = name, metav1.NewTime(now.Add(-age))
	for _, apply := range traits {
		apply(sb)
	}
	return sb
}

func condition(kind agentsv1.ConditionType, status metav1.ConditionStatus, reason string, age time.Duration) trait {
	return func(sb *agentsv1.Sandbox) {
		meta.SetStatusCondition(&sb.Status.Conditions, metav1.Condition{
			Type: kind.String(), Status: status, Reason: reason, Message: "details", LastTransitionTime: metav1.NewTime(now.Add(-age)),
		})
	}
}

var (
	ready         = condition(agentsv1.SandboxConditionReady, "True", "DependenciesReady", 0)
	finished      = condition(agentsv1.SandboxConditionFinished, "True", "PodFailed", 0)
	stalled       = condition(agentsv1.SandboxConditionStalled, "True", "ErrImagePull", 0)
	unschedulable = condition(agentsv1.SandboxConditionPodScheduled, "False", "Unschedulable", 0)
	gated         = condition(agentsv1.SandboxConditionPodScheduled, "False", "SchedulingGated", 0)
)

func stale(sb *agentsv1.Sandbox) { sb.Labels[agentsv1.SandboxTemplateHashLabel] = "old" }

func namesOf(sandboxes []*agentsv1.Sandbox) (names []string) {
	for _, sb := range sandboxes {
		names = append(names, sb.Name)
	}
	return names
}
