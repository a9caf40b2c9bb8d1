package policy

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// apiPort is a name that no container's port can have.
const apiPort = "kubernetes/api"

// APIServer describes an endpoint of the API server. It is in no namespace, so no peer matches it.
func APIServer(addr netip.Addr, port int32) Pod {
	return Pod{Addr: addr, Ports: []corev1.ContainerPort{{Name: apiPort, Protocol: corev1.ProtocolTCP, ContainerPort: port}}}
}

// Join widens the default egress for a node among others: to the cluster's DNS and API server, and
// to clusterCIDR, where each receiver's own node decides. Call it before the first SetPod.
func (s *State) Join(clusterCIDR netip.Prefix) {
	api, tcp, udp := portGroup(apiPort, corev1.ProtocolTCP), protocols[corev1.ProtocolTCP], protocols[corev1.ProtocolUDP]
	dns := ClusterDNS(netip.Addr{})
	for _, a := range []allowance{
		{anyone: true, named: []group{api}, ports: []Ports{{Protocol: tcp, Set: api.Name}}},
		{
			peers: []peer{{namespace: dns.Namespace, pods: labels.SelectorFromSet(dns.Labels)}},
			ports: []Ports{{Protocol: udp, First: 53, Last: 53}, {Protocol: tcp, First: 53, Last: 53}},
		},
		{blocks: []block{{cidr: clusterCIDR}}, ports: []Ports{{}}},
	} {
		s.clusterEgress = append(s.clusterEgress, a.compile(Egress))
	}
}
