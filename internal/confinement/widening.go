package confinement

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/template"
)

// widening describes traffic that a copy would have, that its source lacked and that nobody chose
// to give it. To add a label, or to write rules in a template, is to choose.
func (v View) widening(sb *agentsv1.Sandbox, podLabels labels.Set, snap *paddockv1.SandboxSnapshot) string {
	source := v.ofSource(snap)
	if source == nil || snap.Spec.Source.SandboxUID == sb.UID {
		return ""
	}
	if t := v.Templates[template.NameOf(sb)]; t != nil && template.Managed(t) && podLabels.Has(agentsv1.SandboxTemplateRefHashLabel) {
		if why := v.wideningByTemplate(t, snap, source.Egress); why != "" {
			return why
		}
	}
	for _, d := range directions {
		isolation := *field(source, d)
		if isolation == nil {
			continue
		}
		for _, p := range v.Selecting(podLabels, d) {
			if allowsAny(p, d) && !slices.Contains(isolation.Policies, p.Name) && selectsForLackOfLabel(p, podLabels, snap) {
				return fmt.Sprintf("NetworkPolicy %q selects this sandbox for lacking a label, and did not select the source of snapshot %q", p.Name, snap.Name)
			}
		}
	}
	return ""
}

// wideningByTemplate is widening for the policy of t. egress is that of the snapshot's source, and may be nil.
func (v View) wideningByTemplate(t *extv1.SandboxTemplate, snap *paddockv1.SandboxSnapshot, egress *agentsv1.Isolation) string {
	if egress == nil || egress.Internet || slices.Contains(egress.Policies, template.PolicyName(t)) {
		return ""
	}
	recorded, rules := snap.Confinement() != nil, t.Spec.NetworkPolicy
	if !recorded && len(egress.Policies) == 0 { // Its template is gone, and may well have allowed the internet.
		return ""
	}
	lacked := fmt.Sprintf("the source of snapshot %q could not reach the whole internet", snap.Name)
	if rules == nil {
		return fmt.Sprintf("%s, and SandboxTemplate %q allows that by default: give the template a networkPolicy", lacked, t.Name)
	}
	if recorded || !slices.ContainsFunc(rules.Egress, allowsInternet) {
		return ""
	}
	// Before snapshots had a record, a template made from one got the rules of the source's template,
	// even if the source had rules of its own in their place.
	if parent := v.Templates[originOf(snap).TemplateName]; parent != nil && equality.Semantic.DeepEqual(rules, parent.Spec.NetworkPolicy) {
		return fmt.Sprintf("%s, and SandboxTemplate %q has the rules of %q, which allow that: make the template again", lacked, t.Name, parent.Name)
	}
	return ""
}

// selectsForLackOfLabel reports whether a policy that selects a copy would not if it had its source's labels.
func selectsForLackOfLabel(p *networkingv1.NetworkPolicy, podLabels labels.Set, snap *paddockv1.SandboxSnapshot) bool {
	if originOf(snap) == nil { // A pause does not record labels, so the source may have had any.
		return slices.ContainsFunc(p.Spec.PodSelector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Operator == metav1.LabelSelectorOpNotIn || r.Operator == metav1.LabelSelectorOpDoesNotExist
		})
	}
	source := PodLabels(SourceOf(snap))
	return !Selects(p, source) && !Selects(p, labels.Merge(source, podLabels))
}
