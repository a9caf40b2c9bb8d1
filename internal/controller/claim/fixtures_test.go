package claim

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/template"
)

var now = time.Unix(1e9, 0)

func testTemplate() *extv1.SandboxTemplate {
	t := &extv1.SandboxTemplate{Name: "t"}
	t.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	return t
}

func testPool() *extv1.SandboxWarmPool {
	return &extv1.SandboxWarmPool{
		Name: "p",
		Spec: extv1.SandboxWarmPoolSpec{TemplateRef: extv1.SandboxTemplateRef{Name: "t"}},
	}
}

func testClaim() *extv1.SandboxClaim {
	return &extv1.SandboxClaim{
		Name: "c", UID: "claim-uid", Generation: 3,
		Spec: extv1.SandboxClaimSpec{WarmPoolRef: extv1.SandboxWarmPoolRef{Name: "p"}},
	}
}

type trait func(*agentsv1.Sandbox)

func member(name string, traits ...trait) *agentsv1.Sandbox {
	sb := template.NewSandbox(testTemplate())
	sb.Name = name
	sb.OwnerReferences = []metav1.OwnerReference{{Kind: "SandboxWarmPool", Name: "p", UID: "pool-uid", Controller: new(true)}}
	sb.Labels[agentsv1.SandboxLaunchTypeLabel] = agentsv1.SandboxLaunchTypeWarm
	sb.Labels[agentsv1.SandboxWarmPoolLabel], sb.Labels[agentsv1.SandboxTemplateHashLabel], sb.Labels[agentsv1.CreatedByLabel] = "hash", "hash", "controller"
	for _, apply := range traits {
		apply(sb)
	}
	return sb
}

func claimed(name string, traits ...trait) *agentsv1.Sandbox {
	sb, _ := bind(testClaim(), member(name, traits...), testTemplate())
	return sb
}

func condition(kind, reason string, status metav1.ConditionStatus) trait {
	return func(sb *agentsv1.Sandbox) {
		meta.SetStatusCondition(&sb.Status.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(now.Add(-time.Minute)),
		})
	}
}

func addressed(sb *agentsv1.Sandbox) { sb.Status.PodIPs = []string{"10.0.0.1"} }

func ready(sb *agentsv1.Sandbox) {
	addressed(sb)
	condition(conditionReady, "DependenciesReady", "True")(sb)
}

// finished is a Sandbox whose Pod ended a minute ago.
func finished(sb *agentsv1.Sandbox) {
	condition(conditionReady, "PodSucceeded", "False")(sb)
	condition(conditionFinished, "PodSucceeded", "True")(sb)
}
