package confinement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/template"
)

// Verdict says how a Sandbox is confined.
type Verdict struct {
	// Confinement is what to record. It has every direction that was recorded before.
	Confinement agentsv1.Confinement
	// Missing describes the directions that are limited but have no policy, or is "".
	Missing string
	// Refusal says why no new Pod may start, or is nil.
	Refusal *Refusal
}

// Refusal has the reason and the message of a condition.
type Refusal struct{ Reason, Message string }

// Judge decides how a Sandbox is confined. pod is its Pod with the labels that it should have, and
// snap is the snapshot that it starts from. Either may be nil.
func (v View) Judge(sb *agentsv1.Sandbox, pod *corev1.Pod, snap *paddockv1.SandboxSnapshot) Verdict {
	podLabels, required := PodLabels(sb), v.required(sb, snap)
	if pod != nil {
		// The Pod has the record first, since status is not written while it starts.
		podLabels, required = pod.Labels, append(required, paddockv1.IsolationOf(pod))
	}
	var verdict Verdict
	var missing agentsv1.Confinement
	var named bool
	for _, d := range directions {
		isolation := isolationBy(v.Selecting(podLabels, d), d)
		if isolation == nil {
			if isolation = lastKnown(required, d); isolation != nil {
				*field(&missing, d), named = isolation, named || len(isolation.Policies) > 0
			}
		}
		*field(&verdict.Confinement, d) = isolation
	}
	verdict.Missing = describeMissing(missing)
	// Where it is not known which policy to restore, the Pod starts with that direction closed.
	if named {
		verdict.Refusal = &Refusal{agentsv1.SandboxReasonNetworkPolicyMissing, verdict.Missing + ": restore the policy, or write another that selects it"}
	} else if why := v.widening(sb, podLabels, snap); why != "" {
		verdict.Refusal = &Refusal{agentsv1.SandboxReasonLessConfined, why}
	}
	return verdict
}

// required returns every record that binds a Sandbox, the most recent first.
func (v View) required(sb *agentsv1.Sandbox, snap *paddockv1.SandboxSnapshot) []*agentsv1.Confinement {
	own, inherited, origin := sb.Status.Confinement, snap.Confinement(), originOf(snap)
	if own == nil && (inherited == nil || origin == nil || origin.TemplateName != template.NameOf(sb)) {
		own = v.impliedByLabels(sb)
	}
	if inherited == nil && origin != nil {
		// The directions hold, but it is only a guess which policies limited them.
		source := v.ofSource(snap)
		inherited = &agentsv1.Confinement{}
		for _, d := range directions {
			if *field(source, d) != nil {
				*field(inherited, d) = &agentsv1.Isolation{}
			}
		}
	}
	return []*agentsv1.Confinement{own, inherited}
}

// ofSource returns how a snapshot's source was confined, or nil if nothing tells. Where the snapshot
// has no record, today's policies for its source's labels stand in for one.
func (v View) ofSource(snap *paddockv1.SandboxSnapshot) *agentsv1.Confinement {
	if record := snap.Confinement(); record != nil || originOf(snap) == nil {
		return record
	}
	return new(v.Judge(SourceOf(snap), nil, nil).Confinement)
}

// impliedByLabels covers the time before a Sandbox has a record, in which its policy may be deleted.
func (v View) impliedByLabels(sb *agentsv1.Sandbox) *agentsv1.Confinement {
	fromTemplate, t := sb.Labels[agentsv1.SandboxTemplateRefHashLabel] != "", v.Templates[template.NameOf(sb)]
	var isolation agentsv1.Isolation
	switch {
	case fromTemplate && t != nil && template.Managed(t):
		isolation.Policies = []string{template.PolicyName(t)}
	case fromTemplate && t == nil, sb.Spec.PodTemplate.ObjectMeta.Labels[paddockv1.EgressRulesLabel] != "":
	default:
		return nil
	}
	return &agentsv1.Confinement{Ingress: &isolation, Egress: &isolation}
}

// isolationBy returns nil if there are no policies.
func isolationBy(policies []*networkingv1.NetworkPolicy, d networkingv1.PolicyType) *agentsv1.Isolation {
	if len(policies) == 0 {
		return nil
	}
	isolation := &agentsv1.Isolation{}
	for _, p := range policies {
		isolation.Policies = append(isolation.Policies, p.Name)
		isolation.Internet = isolation.Internet || d == Egress && slices.ContainsFunc(p.Spec.Egress, allowsInternet)
	}
	return isolation
}

// lastKnown returns the first record of a direction, preferring one that names policies, or nil.
func lastKnown(records []*agentsv1.Confinement, d networkingv1.PolicyType) (known *agentsv1.Isolation) {
	for _, record := range records {
		if record != nil && *field(record, d) != nil && (known == nil || len(known.Policies) == 0) {
			known = (*field(record, d)).DeepCopy()
		}
	}
	return known
}

func describeMissing(missing agentsv1.Confinement) string {
	if in, out := missing.Ingress, missing.Egress; in != nil && out != nil && slices.Equal(in.Policies, out.Policies) {
		return describeIsolation(in, "traffic")
	}
	var parts []string
	for _, d := range directions {
		if isolation := *field(&missing, d); isolation != nil {
			parts = append(parts, describeIsolation(isolation, strings.ToLower(string(d))))
		}
	}
	return strings.Join(parts, "; ")
}

func describeIsolation(isolation *agentsv1.Isolation, direction string) string {
	if len(isolation.Policies) == 0 {
		return "its " + direction + " is limited, and no NetworkPolicy selects it"
	}
	return fmt.Sprintf("its %s was limited by NetworkPolicy %s, which is gone or no longer selects it", direction, strings.Join(isolation.Policies, ", "))
}

func field(c *agentsv1.Confinement, d networkingv1.PolicyType) **agentsv1.Isolation {
	if d == Ingress {
		return &c.Ingress
	}
	return &c.Egress
}
