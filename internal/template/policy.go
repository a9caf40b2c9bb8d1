package template

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// ErrForeignPolicy means that someone else's NetworkPolicy has the name that a template needs.
var ErrForeignPolicy = errors.New("it exists and does not belong to the template")

// EnsurePolicy brings t's managed NetworkPolicy into being, or up to date. Whoever creates a Sandbox
// from t calls it first, so that no Sandbox outruns its policy. It writes only if it must.
func EnsurePolicy(ctx context.Context, c client.Client, t *extv1.SandboxTemplate) error {
	if !Managed(t) {
		return nil
	}
	// A new template's pools and its own controller all come here at once.
	lostRace := func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }
	err := retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		policy := policyOf(t)
		_, err := controllerutil.CreateOrUpdate(ctx, c, policy, func() error {
			if policy.ResourceVersion != "" && !belongsTo(policy, t) {
				return ErrForeignPolicy
			}
			policy.Spec = policySpec(t)
			return controllerutil.SetControllerReference(t, policy, c.Scheme())
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing NetworkPolicy %q: %w", PolicyName(t), err)
	}
	return nil
}

// DeletePolicy deletes the NetworkPolicy that t had while it was managed. It leaves someone else's.
func DeletePolicy(ctx context.Context, c client.Client, t *extv1.SandboxTemplate) error {
	policy, err := kube.Find[networkingv1.NetworkPolicy](ctx, c, t.Namespace, PolicyName(t))
	if policy == nil || !belongsTo(policy, t) {
		return err
	}
	return kube.DeleteUnchanged(ctx, c, policy)
}

// PolicyName returns the name of t's managed NetworkPolicy.
func PolicyName(t *extv1.SandboxTemplate) string { return t.Name + "-network-policy" }

func policyOf(t *extv1.SandboxTemplate) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{Namespace: t.Namespace, Name: PolicyName(t)}
}

// belongsTo goes by name, so that a template made anew takes over from a deleted one of that name.
func belongsTo(policy *networkingv1.NetworkPolicy, t *extv1.SandboxTemplate) bool {
	owner := metav1.GetControllerOfNoCopy(policy)
	return owner != nil && owner.Kind == "SandboxTemplate" && owner.Name == t.Name
}

func policySpec(t *extv1.SandboxTemplate) networkingv1.NetworkPolicySpec {
	rules := t.Spec.NetworkPolicy.DeepCopy()
	if rules == nil {
		rules = defaultRules()
	}
	for _, rule := range rules.Ingress {
		defaultProtocols(rule.Ports)
	}
	for _, rule := range rules.Egress {
		defaultProtocols(rule.Ports)
	}
	return networkingv1.NetworkPolicySpec{
		PodSelector: *selector(agentsv1.SandboxTemplateRefHashLabel, kube.NameHash(t.Name)),
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     rules.Ingress,
		Egress:      rules.Egress,
	}
}

// defaultProtocols does as the API server will, so that a stored policy equals the wanted one.
func defaultProtocols(ports []networkingv1.NetworkPolicyPort) {
	for i := range ports {
		if ports[i].Protocol == nil {
			ports[i].Protocol = new(corev1.ProtocolTCP)
		}
	}
}

// IsDefault reports whether rules are those of a template that has no networkPolicy.
func IsDefault(rules *extv1.NetworkPolicySpec) bool {
	return equality.Semantic.DeepEqual(rules, defaultRules())
}

// defaultRules lets the sandbox router in, and traffic out to public addresses.
func defaultRules() *extv1.NetworkPolicySpec {
	router := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: selector(corev1.LabelMetadataName, "agent-sandbox-system"),
		PodSelector:       selector("app", "sandbox-router"),
	}
	public := []networkingv1.NetworkPolicyPeer{
		{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"}}},
		{IPBlock: &networkingv1.IPBlock{CIDR: "::/0", Except: []string{"fc00::/7", "fe80::/10"}}},
	}
	return &extv1.NetworkPolicySpec{
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{router}}},
		Egress:  []networkingv1.NetworkPolicyEgressRule{{To: public}},
	}
}

func selector(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}
