package policy

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Pod is what policy needs to know of a Pod.
type Pod struct {
	Namespace string
	Labels    labels.Set
	Ports     []corev1.ContainerPort
	Addr      netip.Addr
	// Local is true of a Pod whose traffic this node polices. Any other is only a peer.
	Local bool
	// Isolated lists the directions in which the Pod never gets the defaults.
	Isolated []Direction
}

// Local describes a Pod that has addr on this node.
func Local(pod *corev1.Pod, addr netip.Addr) Pod {
	p := Pod{Namespace: pod.Namespace, Labels: pod.Labels, Addr: addr, Local: true, Isolated: DirectionsOf(paddockv1.IsolationOf(pod))}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			p.Ports = append(p.Ports, containers[i].Ports...)
		}
	}
	return p
}

// DirectionsOf returns the directions that a confinement limits. It may be nil.
func DirectionsOf(c *agentsv1.Confinement) (limited []Direction) {
	if c != nil && c.Egress != nil {
		limited = append(limited, Egress)
	}
	if c != nil && c.Ingress != nil {
		limited = append(limited, Ingress)
	}
	return limited
}

// Remote describes a Pod of another node, or reports false if it has no address of its own. The
// status of a Pod lags, so it is never believed about podCIDR, where an address may have been reused.
func Remote(pod *corev1.Pod, podCIDR netip.Prefix) (Pod, bool) {
	if pod.Spec.HostNetwork || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return Pod{}, false
	}
	for _, ip := range pod.Status.PodIPs {
		addr, err := netip.ParseAddr(ip.IP)
		if err == nil && addr.Is4() && addr.IsGlobalUnicast() && !podCIDR.Contains(addr) {
			p := Local(pod, addr)
			p.Local = false
			return p, true
		}
	}
	return Pod{}, false
}

// ClusterDNS describes a DNS server at addr as the Pod that policies expect it to be.
func ClusterDNS(addr netip.Addr) Pod {
	return Pod{
		Namespace: "kube-system",
		Labels:    labels.Set{"k8s-app": "kube-dns"},
		Addr:      addr,
		Ports: []corev1.ContainerPort{
			{Name: "dns", Protocol: corev1.ProtocolUDP, ContainerPort: 53},
			{Name: "dns-tcp", Protocol: corev1.ProtocolTCP, ContainerPort: 53},
		},
	}
}

// peer selects Pods in one namespace, or, if namespaces is not nil, in those that it matches.
type peer struct {
	namespace  string
	namespaces labels.Selector
	pods       labels.Selector
}

// matches takes nil for the labels of a namespace not yet seen, which no selector matches.
func (p peer) matches(pod Pod, namespace labels.Set) bool {
	if p.namespaces == nil {
		return p.namespace == pod.Namespace && p.pods.Matches(pod.Labels)
	}
	return namespace != nil && p.namespaces.Matches(namespace) && p.pods.Matches(pod.Labels)
}

// group is a set that Pods fill: with their addresses if they match a peer, or with the port that
// they have under a name.
type group struct {
	Set
	peers    []peer
	portName string
	protocol corev1.Protocol
}

func peerGroup(peers []peer) group {
	var content []string
	for _, p := range peers {
		scope := "name " + p.namespace
		if p.namespaces != nil {
			scope = "labels " + p.namespaces.String()
		}
		content = append(content, scope+";"+p.pods.String()+";")
	}
	return group{Name: nameOf("peers", content), Kind: Addresses, peers: peers}
}

func portGroup(name string, protocol corev1.Protocol) group {
	return group{Name: nameOf("port", name, protocol), Kind: Endpoints, portName: name, protocol: protocol}
}

// elements returns what pod adds to the group.
func (g group) elements(pod Pod, namespace labels.Set) []Element {
	if slices.ContainsFunc(g.peers, func(p peer) bool { return p.matches(pod, namespace) }) {
		return []Element{{Set: g.Name, Addr: pod.Addr}}
	}
	var elements []Element
	for _, port := range pod.Ports {
		if g.Kind == Endpoints && port.Name == g.portName && port.Protocol == g.protocol {
			elements = append(elements, Element{Set: g.Name, Addr: pod.Addr, Port: uint16(port.ContainerPort)})
		}
	}
	return elements
}
