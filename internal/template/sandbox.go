// Package template makes Sandboxes and NetworkPolicies from SandboxTemplates, and says which members
// of a template's pools may be taken. The client and the controllers share it.
package template

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// BaseName is the name of every namespace's base template.
const BaseName = "e2b-base"

// IsBase reports whether one of E2B's template names stands for the base template.
func IsBase(name string) bool {
	return name == "base" || name == "code-interpreter-v1" || name == BaseName
}

// NewSandbox returns a nameless cold-start Sandbox made from t. Call EnsurePolicy before creating it.
func NewSandbox(t *extv1.SandboxTemplate) *agentsv1.Sandbox {
	return &agentsv1.Sandbox{
		Namespace: t.Namespace,
		Labels: map[string]string{
			agentsv1.SandboxTemplateRefHashLabel: kube.NameHash(t.Name),
			agentsv1.SandboxLaunchTypeLabel:      agentsv1.SandboxLaunchTypeCold,
		},
		Annotations: map[string]string{agentsv1.SandboxTemplateRefAnnotation: t.Name},
		Spec:        agentsv1.SandboxSpec{SandboxBlueprint: blueprint(t)},
	}
}

// NameOf returns the name of the template that sb was made from, or "".
func NameOf(sb *agentsv1.Sandbox) string {
	return sb.Annotations[agentsv1.SandboxTemplateRefAnnotation]
}

// Snapshot returns the name of the SandboxSnapshot that t's Sandboxes start from, or "".
func Snapshot(t *extv1.SandboxTemplate) string {
	return t.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation]
}

// Revision is a hash of all that a running Sandbox cannot take from t later: everything but metadata.
func Revision(t *extv1.SandboxTemplate) string {
	b := blueprint(t)
	b.PodTemplate.ObjectMeta = agentsv1.PodMetadata{}
	for i := range b.VolumeClaimTemplates {
		volume := &b.VolumeClaimTemplates[i]
		volume.Labels, volume.Annotations = nil, nil
	}
	encoded, err := json.Marshal([]any{t.Name, Snapshot(t), b})
	if err != nil {
		panic(fmt.Errorf("encoding a template that was decoded from JSON: %w", err))
	}
	return kube.NameHash(string(encoded))
}

// blueprint returns a copy of t's blueprint with the safe defaults filled in.
func blueprint(t *extv1.SandboxTemplate) agentsv1.SandboxBlueprint {
	b := *t.Spec.SandboxBlueprint.DeepCopy()
	b.PodTemplate.ObjectMeta = PodMetadata(t)
	pod := &b.PodTemplate.Spec
	if pod.AutomountServiceAccountToken == nil {
		pod.AutomountServiceAccountToken = new(false)
	}
	// The default policy puts the cluster's DNS out of reach.
	if Managed(t) && t.Spec.NetworkPolicy == nil && pod.DNSPolicy == "" {
		pod.DNSPolicy = corev1.DNSNone
		pod.DNSConfig = &corev1.PodDNSConfig{Nameservers: []string{"8.8.8.8", "1.1.1.1"}}
	}
	return b
}

// PodMetadata returns the labels and annotations of the Pods of t's Sandboxes.
func PodMetadata(t *extv1.SandboxTemplate) agentsv1.PodMetadata {
	pod := *t.Spec.PodTemplate.ObjectMeta.DeepCopy()
	if t.Labels[paddockv1.BuildTemplateLabel] != "" {
		pod.Annotations = labels.Merge(labels.Set{paddockv1.ExecInSessionAnnotation: "true"}, pod.Annotations)
	}
	return pod
}

// Managed reports whether t has a NetworkPolicy of its own.
func Managed(t *extv1.SandboxTemplate) bool {
	return t.Spec.NetworkPolicyManagement != extv1.NetworkPolicyManagementUnmanaged
}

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
