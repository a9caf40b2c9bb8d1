package policy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// model judges a packet straight from the objects, as the manual describes.
type model struct {
	namespaces map[string]labels.Set
	policies   map[types.NamespacedName]*networkingv1.NetworkPolicy
	pods       map[netip.Addr]Pod
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, _ := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || parsed.Matches(set)
}

func (m model) allows(d Direction, p packet) bool {
	self, other, policyType := m.pods[p.from], p.to, networkingv1.PolicyTypeEgress
	if d == Ingress {
		self, other, policyType = m.pods[p.to], p.from, networkingv1.PolicyTypeIngress
	}
	if !self.Local {
		return false
	}
	isolated, allowed := false, false
	for _, np := range m.policies {
		if np.Namespace != self.Namespace || !selects(&np.Spec.PodSelector, self.Labels) || !slices.Contains(np.Spec.PolicyTypes, policyType) {
			continue
		}
		isolated = true
		for _, r := range np.Spec.Egress {
			allowed = allowed || d == Egress && m.hasPeer(d, np.Namespace, r.To, other) && m.hasPort(r.Ports, p)
		}
		for _, r := range np.Spec.Ingress {
			allowed = allowed || d == Ingress && m.hasPeer(d, np.Namespace, r.From, other) && m.hasPort(r.Ports, p)
		}
	}
	switch {
	case isolated:
		return allowed
	case slices.Contains(hostAddrs, other):
		return d == Ingress
	}
	return m.pods[other].Namespace == self.Namespace || d == Egress && (other == addrs["internet"] || podCIDR.Contains(other))
}

func (m model) hasPeer(d Direction, namespace string, peers []networkingv1.NetworkPolicyPeer, addr netip.Addr) bool {
	guarded := d == Egress && (slices.Contains(hostAddrs, addr) || addr.IsLinkLocalUnicast())
	within := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(addr) }
	pod, isPod := m.pods[addr]
	return len(peers) == 0 && !guarded || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		switch {
		case peer.IPBlock != nil:
			bits := netip.MustParsePrefix(peer.IPBlock.CIDR).Bits()
			named := bits == 32 || addr.IsLinkLocalUnicast() && bits >= 16
			return within(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, within) && (named || !guarded)
		case !isPod || !selects(peer.PodSelector, pod.Labels):
			return false
		case peer.NamespaceSelector == nil:
			return pod.Namespace == namespace
		}
		return m.namespaces[pod.Namespace] != nil && selects(peer.NamespaceSelector, m.namespaces[pod.Namespace])
	})
}

func (m model) hasPort(ports []networkingv1.NetworkPolicyPort, p packet) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(port networkingv1.NetworkPolicyPort) bool {
		switch {
		case (*port.Protocol == corev1.ProtocolTCP) != (p.protocol == tcp):
			return false
		case port.Port == nil:
			return true
		case port.Port.Type == intstr.String:
			return slices.Contains(m.pods[p.to].Ports, corev1.ContainerPort{Name: port.Port.StrVal, Protocol: *port.Protocol, ContainerPort: int32(p.port)})
		case port.EndPort != nil:
			return port.Port.IntVal <= int32(p.port) && int32(p.port) <= *port.EndPort
		}
		return port.Port.IntVal == int32(p.port)
	})
}

// dice draws objects from a world so small that they often meet.
type dice struct{ *rand.Rand }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func upTo[T any](d dice, n int, draw func() T) (some []T) {
	for range d.IntN(n + 1) {
		some = append(some, draw())
	}
	return some
}

func (d dice) labels() labels.Set {
	return oneOf(d, labels.Set{}, labels.Set{"k": "x"}, labels.Set{"k": "y"})
}

func (d dice) selector() *metav1.LabelSelector {
	notX := []metav1.LabelSelectorRequirement{{Key: "k", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"x"}}}
	return oneOf(d, &metav1.LabelSelector{MatchLabels: d.labels()}, &metav1.LabelSelector{MatchExpressions: notX})
}

func (d dice) protocol() corev1.Protocol { return oneOf(d, corev1.ProtocolTCP, corev1.ProtocolUDP) }

func (d dice) cidr() string {
	return oneOf(d, "0.0.0.0/0", "128.0.0.0/1", "10.0.0.0/8", "10.200.0.4/31", "192.168.1.0/24", "192.168.1.10/32", "169.254.0.0/16")
}

func (d dice) peer() networkingv1.NetworkPolicyPeer {
	return oneOf(d, []networkingv1.NetworkPolicyPeer{
		{IPBlock: &networkingv1.IPBlock{CIDR: d.cidr(), Except: upTo(d, 2, d.cidr)}},
		{PodSelector: d.selector()},
		{NamespaceSelector: d.selector()},
		{PodSelector: d.selector(), NamespaceSelector: d.selector()},
	}...)
}

func (d dice) port() networkingv1.NetworkPolicyPort {
	port := oneOf(d, []networkingv1.NetworkPolicyPort{
		{},
		{Port: new(intstr.FromInt32(1 + d.Int32N(3)))},
		{Port: new(intstr.FromInt32(1 + d.Int32N(2))), EndPort: new(2 + d.Int32N(2))},
		{Port: new(intstr.FromString(oneOf(d, "http", "sql")))},
	}...)
	port.Protocol = new(d.protocol())
	return port
}

func (d dice) spec() networkingv1.NetworkPolicySpec {
	return networkingv1.NetworkPolicySpec{
		PodSelector: *d.selector(),
		PolicyTypes: oneOf(d, [][]networkingv1.PolicyType{{"Ingress"}, {"Egress"}, {"Ingress", "Egress"}}...),
		Ingress: upTo(d, 2, func() networkingv1.NetworkPolicyIngressRule {
			return networkingv1.NetworkPolicyIngressRule{From: upTo(d, 2, d.peer), Ports: upTo(d, 2, d.port)}
		}),
		Egress: upTo(d, 2, func() networkingv1.NetworkPolicyEgressRule {
			return networkingv1.NetworkPolicyEgressRule{To: upTo(d, 2, d.peer), Ports: upTo(d, 2, d.port)}
		}),
	}
}

// change makes one random change to both m and s.
func (d dice) change(m model, s *State) {
	namespace := oneOf(d, "a", "b")
	key := types.NamespacedName{Namespace: namespace, Name: oneOf(d, "p", "q")}
	addr := addrs[oneOf(d, "web", "db", "outsider", "remote")]
	uid := types.UID(addr.String())
	switch d.IntN(8) {
	case 0:
		m.namespaces[namespace] = oneOf(d, nil, d.labels(), d.labels())
		s.SetNamespace(namespace, m.namespaces[namespace])
	case 1:
		delete(m.policies, key)
		s.DeletePolicy(key.Namespace, key.Name)
	case 2, 3:
		m.policies[key] = &networkingv1.NetworkPolicy{Namespace: namespace, Name: key.Name, Spec: d.spec()}
		s.SetPolicy(Compile(m.policies[key]))
	case 4:
		delete(m.pods, addr)
		s.DeletePod(uid)
	default:
		pod, exists := m.pods[addr]
		if !exists {
			pod = Pod{Namespace: namespace, Addr: addr, Local: podCIDR.Contains(addr), Ports: upTo(d, 2, func() corev1.ContainerPort {
				return corev1.ContainerPort{Name: oneOf(d, "http", "sql"), Protocol: d.protocol(), ContainerPort: 1 + d.Int32N(3)}
			})}
		}
		pod.Labels = d.labels()
		m.pods[addr] = pod
		s.SetPod(uid, pod)
	}
}

func TestAgreesWithTheModel(t *testing.T) {
	ends := slices.SortedFunc(maps.Values(addrs), netip.Addr.Compare)
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			m := model{map[string]labels.Set{}, map[types.NamespacedName]*networkingv1.NetworkPolicy{}, map[netip.Addr]Pod{}}
			s, k := NewState(podCIDR), newKernel(hostAddrs...)
			k.apply(t, s.Whole())
			for step := range 30 {
				for range 1 + d.IntN(3) {
					d.change(m, s)
				}
				if d.IntN(10) == 0 {
					k = newKernel(hostAddrs...)
					k.apply(t, s.Whole())
				}
				k.apply(t, s.Next())
				for range 50 {
					local, other := addrs[oneOf(d, "web", "db", "outsider")], oneOf(d, ends...)
					protocol, port := oneOf[uint8](d, tcp, udp), uint16(1+d.IntN(3))
					for dir, p := range map[Direction]packet{Egress: {local, other, protocol, port}, Ingress: {other, local, protocol, port}} {
						if got, want := k.accepts(string(dir), p), m.allows(dir, p); got != want {
							t.Fatalf("step %d: %s of %v: allowed = %v, want %v, in %v", step, dir, p, got, want, m)
						}
					}
				}
			}

			for addr := range m.pods {
				s.DeletePod(types.UID(addr.String()))
			}
			k.apply(t, s.Next())
			if len(k.sets) != 1 || len(k.chains) != 2+2*buckets {
				t.Errorf("with no Pod, %d sets and %d chains are left", len(k.sets), len(k.chains))
			}
		})
	}
}
