package confinement

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// The two directions of traffic.
const (
	Ingress = networkingv1.PolicyTypeIngress
	Egress  = networkingv1.PolicyTypeEgress
)

var directions = []networkingv1.PolicyType{Ingress, Egress}

// Selects reports whether a policy applies to a Pod with these labels.
func Selects(p *networkingv1.NetworkPolicy, pod labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(&p.Spec.PodSelector)
	return err != nil || selector.Matches(pod) // A node applies a selector that it cannot read to every Pod.
}

// Selecting returns the policies that limit a Pod in one direction.
func (v View) Selecting(pod labels.Set, direction networkingv1.PolicyType) []*networkingv1.NetworkPolicy {
	var selecting []*networkingv1.NetworkPolicy
	for i := range v.Policies {
		if p := &v.Policies[i]; slices.Contains(p.Spec.PolicyTypes, direction) && Selects(p, pod) {
			selecting = append(selecting, p)
		}
	}
	slices.SortFunc(selecting, func(a, b *networkingv1.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })
	return selecting
}

func allowsAny(p *networkingv1.NetworkPolicy, direction networkingv1.PolicyType) bool {
	if direction == Ingress {
		return len(p.Spec.Ingress) > 0
	}
	return len(p.Spec.Egress) > 0
}

// allowsInternet reports whether one rule allows every port of every public address.
func allowsInternet(rule networkingv1.NetworkPolicyEgressRule) bool {
	return len(rule.Ports) == 0 && (len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && peer.IPBlock.CIDR == "0.0.0.0/0" && !slices.ContainsFunc(peer.IPBlock.Except, hasPublicAddress)
	}))
}

func hasPublicAddress(cidr string) bool {
	prefix, err := netip.ParsePrefix(cidr)
	return err != nil || !slices.ContainsFunc(paddockv1.NotInternet, func(private netip.Prefix) bool {
		return private.Bits() <= prefix.Bits() && private.Contains(prefix.Addr())
	})
}

// InternetRules returns rules that allow the cluster's DNS and every public address.
func InternetRules() []networkingv1.NetworkPolicyEgressRule {
	return []networkingv1.NetworkPolicyEgressRule{ClusterDNS(), AllExcept(paddockv1.NotInternet)}
}

// AllExcept returns a rule that allows every IPv4 address but those given.
func AllExcept(closed []netip.Prefix) networkingv1.NetworkPolicyEgressRule {
	block := &networkingv1.IPBlock{CIDR: "0.0.0.0/0"}
	for _, prefix := range closed {
		block.Except = append(block.Except, prefix.String())
	}
	return networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{{IPBlock: block}}}
}

// ClusterDNS returns a rule that allows queries to the cluster's DNS.
func ClusterDNS() networkingv1.NetworkPolicyEgressRule {
	port := new(intstr.FromInt32(53))
	return networkingv1.NetworkPolicyEgressRule{
		To: []networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: metav1.NamespaceSystem}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}},
		}},
		Ports: []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolUDP), Port: port}, {Protocol: new(corev1.ProtocolTCP), Port: port}},
	}
}
