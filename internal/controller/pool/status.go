package pool

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// statusOf describes the pool after a pass that planned p, and whose creates ended in createErr.
func statusOf(v view, p plan, createErr error) extv1.SandboxWarmPoolStatus {
	status := extv1.SandboxWarmPoolStatus{
		Replicas:           int32(len(v.members)),
		Selector:           agentsv1.SandboxWarmPoolLabel + "=" + kube.NameHash(v.pool.Name),
		ObservedGeneration: v.pool.Generation,
		Conditions:         slices.Clone(v.pool.Status.Conditions),
	}
	for _, sb := range v.members {
		if template.IsReady(sb) {
			status.ReadyReplicas++
		}
	}

	ready := metav1.Condition{
		Type: extv1.PoolConditionReady, Status: metav1.ConditionFalse,
		ObservedGeneration: v.pool.Generation, LastTransitionTime: metav1.NewTime(v.now),
	}
	switch failed := firstFailure(v.members, p.remove); {
	case v.template == nil:
		ready.Reason, ready.Message = extv1.ReasonTemplateNotFound, TemplateNotFound(v.pool)
	case createErr != nil:
		ready.Reason, ready.Message = extv1.PoolReasonCreateFailed, createErr.Error()
	case failed != "":
		ready.Reason, ready.Message = extv1.PoolReasonMemberFailed, failed
	case int(status.ReadyReplicas) != desired(v.pool), len(p.remove) > 0:
		ready.Reason, ready.Message = extv1.PoolReasonScaling, "Members are being started or removed"
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, extv1.PoolReasonFull, "Every member is Ready"
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

// TemplateNotFound is the message that goes with reason TemplateNotFound.
func TemplateNotFound(p *extv1.SandboxWarmPool) string {
	return fmt.Sprintf("SandboxTemplate %q not found", p.Spec.TemplateRef.Name)
}

// firstFailure says why one of the members that stay cannot become Ready, or returns "".
// It takes the first by name, so that the message is the same from pass to pass.
func firstFailure(members, removed []*agentsv1.Sandbox) (message string) {
	var first string
	for _, sb := range members {
		if c := template.Failure(sb); c != nil && (first == "" || sb.Name < first) && !slices.Contains(removed, sb) {
			first, message = sb.Name, fmt.Sprintf("Sandbox %q: %s: %s", sb.Name, c.Reason, c.Message)
		}
	}
	return message
}
