package v1alpha1

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

const (
	// IsolatedAnnotation (on a Pod) is "Ingress", "Egress" or "Ingress,Egress". In those directions a
	// Paddock node allows only what a NetworkPolicy does, even while none selects the Pod.
	IsolatedAnnotation = "paddock.dev/isolated"

	// EgressRulesLabel (on a NetworkPolicy and on the Pods that it selects) is the hash of the network
	// rules that a caller of the E2B API gave.
	EgressRulesLabel = "paddock.dev/e2b-egress"

	// PublicPortsLabel (on a Namespace), when "true", lets its E2B sandboxes have ports that need no token.
	PublicPortsLabel = "paddock.dev/public-ports"
)

// IsolatedValue returns the value of IsolatedAnnotation for a confinement, which may be "".
func IsolatedValue(c agentsv1.Confinement) string {
	var directions []string
	if c.Ingress != nil {
		directions = append(directions, "Ingress")
	}
	if c.Egress != nil {
		directions = append(directions, "Egress")
	}
	return strings.Join(directions, ",")
}

// IsolationOf returns the directions in a Pod's IsolatedAnnotation. A value that it does not know means both.
func IsolationOf(pod *corev1.Pod) *agentsv1.Confinement {
	c, value := &agentsv1.Confinement{}, pod.Annotations[IsolatedAnnotation]
	if value != "" && value != "Egress" {
		c.Ingress = &agentsv1.Isolation{}
	}
	if value != "" && value != "Ingress" {
		c.Egress = &agentsv1.Isolation{}
	}
	return c
}

// Confinement returns that of the snapshot's source. It is nil if the snapshot is nil or has no record.
func (s *SandboxSnapshot) Confinement() *agentsv1.Confinement {
	if s == nil || s.Spec.Source == nil {
		return nil
	}
	return s.Spec.Source.Confinement
}

// NotInternet is what a Pod on a Paddock node cannot reach unless a policy allows it. It is sorted.
var NotInternet = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent, at a public address
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("224.0.0.0/3"), // multicast, reserved and broadcast
}
