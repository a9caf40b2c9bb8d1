package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

// MaxEntries is the most rules, peers, exceptions and ports that one NetworkPolicy may have in all.
const MaxEntries = 4096

// ErrTooLarge is the error of a NetworkPolicy that is over MaxEntries.
var ErrTooLarge = fmt.Errorf("more than %d rules, peers, exceptions and ports", MaxEntries)

var protocols = map[corev1.Protocol]uint8{corev1.ProtocolTCP: 6, corev1.ProtocolUDP: 17, corev1.ProtocolSCTP: 132}

// Policy is a compiled NetworkPolicy.
type Policy struct {
	namespace, name string
	selector        labels.Selector
	// grants has a key for each direction that the policy isolates.
	grants map[Direction][]*grant
	err    error
}

// rule is an ingress or an egress rule.
type rule struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

// Compile compiles a NetworkPolicy that the API server has defaulted. One that cannot be honoured
// still isolates its Pods, allows nothing, and has an Err.
func Compile(np *networkingv1.NetworkPolicy) *Policy {
	rules := rulesOf(np)
	selector, selectorErr := metav1.LabelSelectorAsSelector(&np.Spec.PodSelector)
	if selectorErr != nil {
		selector = labels.Everything()
	}
	grants, err := compileRules(np.Namespace, rules)
	p := &Policy{namespace: np.Namespace, name: np.Name, selector: selector, grants: grants}
	if err := errors.Join(selectorErr, err); err != nil {
		p.err = fmt.Errorf("NetworkPolicy %s/%s: %w", np.Namespace, np.Name, err)
		p.grants = map[Direction][]*grant{}
		for d := range rules {
			p.grants[d] = nil
		}
	}
	return p
}

// Err says why the policy allows nothing, or is nil.
func (p *Policy) Err() error { return p.err }

// selects takes a nil policy to select nothing.
func (p *Policy) selects(pod Pod) bool {
	return p != nil && pod.Local && p.namespace == pod.Namespace && p.selector.Matches(pod.Labels)
}

func rulesOf(np *networkingv1.NetworkPolicy) map[Direction][]rule {
	rules := map[Direction][]rule{}
	if slices.Contains(np.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
		rules[Ingress] = nil
		for _, r := range np.Spec.Ingress {
			rules[Ingress] = append(rules[Ingress], rule{r.From, r.Ports})
		}
	}
	if slices.Contains(np.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
		rules[Egress] = nil
		for _, r := range np.Spec.Egress {
			rules[Egress] = append(rules[Egress], rule{r.To, r.Ports})
		}
	}
	return rules
}

func compileRules(namespace string, rules map[Direction][]rule) (map[Direction][]*grant, error) {
	grants := map[Direction][]*grant{}
	entries := 0
	for d := range rules {
		grants[d] = nil
		for _, r := range rules[d] {
			if entries += r.entries(); entries > MaxEntries {
				return nil, ErrTooLarge
			}
			a, err := r.parse(namespace)
			if err != nil {
				return nil, err
			}
			grants[d] = append(grants[d], a.compile(d))
		}
	}
	return grants, nil
}

func (r rule) entries() int {
	n := 1 + len(r.peers) + len(r.ports)
	for _, p := range r.peers {
		if p.IPBlock != nil {
			n += len(p.IPBlock.Except)
		}
	}
	return n
}

func (r rule) parse(namespace string) (allowance, error) {
	var a allowance
	if len(r.peers) == 0 {
		a.blocks = []block{{cidr: everywhere}}
	}
	if len(r.ports) == 0 {
		a.ports = []Ports{{}}
	}
	for _, p := range r.peers {
		var err error
		if p.IPBlock != nil {
			err = a.addBlock(p.IPBlock)
		} else {
			err = a.addPeer(namespace, p)
		}
		if err != nil {
			return allowance{}, err
		}
	}
	for _, p := range r.ports {
		a.addPort(p)
	}
	return a, nil
}

func (a *allowance) addBlock(b *networkingv1.IPBlock) error {
	// The API server has stored forms that package netip refuses, such as leading zeros.
	nets, err := netutils.ParseCIDRs(append([]string{b.CIDR}, b.Except...))
	if err != nil {
		return err
	}
	prefixes := make([]netip.Prefix, len(nets))
	for i, n := range nets {
		if prefixes[i], _ = netipx.FromStdIPNet(n); !prefixes[i].IsValid() {
			return fmt.Errorf("ipBlock %s mixes IPv4 and IPv6", b.CIDR)
		}
	}
	if prefixes[0].Addr().Is4() {
		a.blocks = append(a.blocks, block{cidr: prefixes[0], except: prefixes[1:]})
	}
	return nil
}

func (a *allowance) addPeer(namespace string, p networkingv1.NetworkPolicyPeer) error {
	parsed := peer{namespace: namespace, pods: labels.Everything()}
	var podsErr, namespacesErr error
	if p.PodSelector != nil {
		parsed.pods, podsErr = metav1.LabelSelectorAsSelector(p.PodSelector)
	}
	if p.NamespaceSelector != nil {
		parsed.namespaces, namespacesErr = metav1.LabelSelectorAsSelector(p.NamespaceSelector)
	}
	a.peers = append(a.peers, parsed)
	return errors.Join(podsErr, namespacesErr)
}

func (a *allowance) addPort(p networkingv1.NetworkPolicyPort) {
	protocol := ptr.Deref(p.Protocol, corev1.ProtocolTCP)
	ports := Ports{Protocol: protocols[protocol]}
	switch {
	case p.Port == nil:
	case p.Port.Type == intstr.String:
		named := portGroup(p.Port.StrVal, protocol)
		a.named = append(a.named, named)
		ports.Set = named.Name
	default:
		ports.First, ports.Last = uint16(p.Port.IntVal), uint16(ptr.Deref(p.EndPort, p.Port.IntVal))
	}
	a.ports = append(a.ports, ports)
}
