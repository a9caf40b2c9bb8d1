package template

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// StaleFor returns a test for the members of a pool that t would now make differently.
func StaleFor(t *extv1.SandboxTemplate) func(*agentsv1.Sandbox) bool {
	revision := Revision(t)
	return func(sb *agentsv1.Sandbox) bool { return sb.Labels[agentsv1.SandboxTemplateHashLabel] != revision }
}

// Offered reports whether a member may be taken, now or once it has started.
func Offered(member *agentsv1.Sandbox) bool {
	return member.DeletionTimestamp.IsZero() && !member.Suspended() && Failure(member) == nil && !LostFiles(member)
}

// Release removes all that makes sb a member of a pool. Write it with an optimistic lock, so that
// only one taker wins.
func Release(sb *agentsv1.Sandbox) {
	sb.OwnerReferences = nil
	delete(sb.Labels, agentsv1.SandboxWarmPoolLabel)
	delete(sb.Labels, agentsv1.SandboxTemplateHashLabel)
}

// IsReady reports whether sb has condition Ready, whatever has changed in its spec since.
func IsReady(sb *agentsv1.Sandbox) bool {
	return sb.TrueCondition(agentsv1.SandboxConditionReady) != nil
}

// LostFiles reports whether sb has been through a loss, which whoever took it would be warned of.
func LostFiles(sb *agentsv1.Sandbox) bool {
	loss := sb.Loss()
	return loss != nil && loss.Files
}

// Failure returns the condition that says why waiting will not make a member fit to hand out, or nil.
func Failure(sb *agentsv1.Sandbox) *metav1.Condition {
	return cmp.Or(sb.TrueCondition(agentsv1.SandboxConditionStalled), sb.TrueCondition(agentsv1.SandboxConditionFinished),
		sb.TrueCondition(agentsv1.SandboxConditionNetworkPolicyMissing))
}

// Fits reports whether a member of a pool of t can become sb, which holds if only their metadata differs.
func Fits(t *extv1.SandboxTemplate, sb *agentsv1.Sandbox) bool {
	member := blueprint(t)
	member.PodTemplate.ObjectMeta = sb.Spec.PodTemplate.ObjectMeta
	return !sb.Suspended() && paddockv1.StartingSnapshot(sb) == Snapshot(t) && equality.Semantic.DeepEqual(member, sb.Spec.SandboxBlueprint)
}
