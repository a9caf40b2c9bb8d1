package claim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/template"
)

// reservedDomains hold keys that steer Kubernetes or Paddock. No claim sets one, whatever label
// domains are allowed.
var reservedDomains = []string{"kubernetes.io", "k8s.io", "agents.x-k8s.io", "paddock.dev"}

// checkMetadata refuses what a claim may not add to its Pod. Labels are confined to labelDomains,
// since they opt a Pod into Services and network policies.
func checkMetadata(added agentsv1.PodMetadata, labelDomains []string) *refusal {
	invalid := func(kind, key string, problems ...string) *refusal {
		return &refusal{extv1.ReasonInvalidMetadata, fmt.Sprintf("%s %q: %s", kind, key, strings.Join(problems, "; "))}
	}
	for _, key := range slices.Sorted(maps.Keys(added.Labels)) {
		switch problems := append(content.IsLabelKey(key), content.IsLabelValue(added.Labels[key])...); {
		case len(problems) > 0:
			return invalid("label", key, problems...)
		case under(key, reservedDomains):
			return invalid("label", key, "its domain is reserved")
		case !under(key, labelDomains):
			return invalid("label", key, "its domain must be one of, or under: "+strings.Join(labelDomains, ", "))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(added.Annotations)) {
		switch problems := content.IsLabelKey(key); {
		case len(problems) > 0:
			return invalid("annotation", key, problems...)
		case under(key, reservedDomains) && key != agentsv1.SafeToEvictAnnotation:
			return invalid("annotation", key, "its domain is reserved")
		}
	}
	return nil
}

// under reports whether key's domain is one of domains or a subdomain of one.
func under(key string, domains []string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return qualified && slices.ContainsFunc(domains, func(d string) bool { return domain == d || strings.HasSuffix(domain, "."+d) })
}

// bind returns a copy of sb as it is when c owns it. origin is the template that sb was made from,
// or nil if that is gone, in which case the Pod keeps the metadata that it has.
func bind(c *extv1.SandboxClaim, sb *agentsv1.Sandbox, origin *extv1.SandboxTemplate) (*agentsv1.Sandbox, *refusal) {
	adopting := !metav1.IsControlledBy(sb, c)
	sb = sb.DeepCopy()
	if adopting {
		template.Release(sb)
		sb.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(c, extv1.GroupVersion.WithKind("SandboxClaim"))}
	}
	metav1.SetMetaDataLabel(&sb.ObjectMeta, agentsv1.SandboxClaimUIDLabel, string(c.UID))
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, agentsv1.SandboxClaimNameAnnotation, c.Name)
	sb.Labels = copyKey(sb.Labels, c.Labels, agentsv1.CreatedByLabel)

	pod := &sb.Spec.PodTemplate.ObjectMeta
	if origin != nil {
		synced := template.PodMetadata(origin)
		// The snapshot goes with the Pod's spec, which no later edit of the template changes.
		synced.Annotations = copyKey(synced.Annotations, pod.Annotations, paddockv1.SnapshotAnnotation)
		*pod = synced
	}
	var why *refusal
	if pod.Labels, why = merge("label", pod.Labels, c.Spec.AdditionalPodMetadata.Labels); why != nil {
		return nil, why
	}
	if pod.Annotations, why = merge("annotation", pod.Annotations, c.Spec.AdditionalPodMetadata.Annotations); why != nil {
		return nil, why
	}
	return sb, nil
}

// copyKey makes key in dst what it is in src, present or absent.
func copyKey(dst, src map[string]string, key string) map[string]string {
	value, ok := src[key]
	if !ok {
		delete(dst, key)
		return dst
	}
	return put(dst, key, value)
}

func merge(kind string, base, added map[string]string) (map[string]string, *refusal) {
	for _, key := range slices.Sorted(maps.Keys(added)) {
		if value, ok := base[key]; ok && value != added[key] {
			return nil, &refusal{agentsv1.SandboxReasonReconcilerError, fmt.Sprintf("%s %q already has another value, from the template", kind, key)}
		}
		base = put(base, key, added[key])
	}
	return base, nil
}

func put(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}
