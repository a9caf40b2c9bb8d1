package policy

import (
	"fmt"
	"hash/crc32"
	"net/netip"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// buckets is how many chains share the jumps to one direction's grants. A grant that comes or goes
// rewrites only its own bucket.
const buckets = 32

var (
	everywhere = netip.MustParsePrefix("0.0.0.0/0")
	linkLocal  = netip.MustParsePrefix("169.254.0.0/16")
)

// block is an ipBlock.
type block struct {
	cidr   netip.Prefix
	except []netip.Prefix
}

// allowance is a rule of a policy: it allows any of its peers on any of its ports.
type allowance struct {
	anyone bool // for egress to ports that name their own addresses
	host   bool
	peers  []peer
	blocks []block
	ports  []Ports
	named  []group // the sets that ports refer to
}

// grant is a compiled allowance. The local Pods that hold it are in the set named as its chain.
type grant struct {
	Chain
	bucket string
	entry  Rule // in the bucket
	sets   []Set
	groups []group
}

// defaultGrant returns what a Pod holds in a direction for which no policy selects it. Egress to
// all of podCIDR is allowed: between two Pods of this node, the receiver's ingress then decides.
func defaultGrant(d Direction, namespace string, podCIDR netip.Prefix) *grant {
	a := allowance{peers: []peer{{namespace: namespace, pods: labels.Everything()}}, ports: []Ports{{}}}
	if d == Egress {
		a.blocks = []block{{cidr: everywhere, except: paddockv1.NotInternet}, {cidr: podCIDR}}
	} else {
		a.host = true
	}
	return a.compile(d)
}

func (a allowance) compile(d Direction) *grant {
	g := &grant{groups: a.named}
	accept := func(set string) {
		for _, ports := range a.ports {
			rule := Rule{Destination: set, Ports: ports}
			if d == Ingress {
				rule = Rule{Source: set, Ports: ports}
			}
			g.Rules = append(g.Rules, rule)
		}
	}
	acceptBlocks := func(blocks []block) {
		if ranges := rangesOf(blocks); len(ranges) > 0 {
			set := Set{Name: nameOf("blocks", ranges), Kind: Ranges, Ranges: ranges}
			g.sets = append(g.sets, set)
			accept(set.Name)
		}
	}

	if a.anyone {
		accept("")
	}
	if d == Egress {
		exact, broad := splitBlocks(a.blocks)
		acceptBlocks(exact)
		g.Rules = append(g.Rules, Rule{Destination: HostSet, Verdict: Return})
		acceptBlocks(broad)
	} else {
		acceptBlocks(a.blocks)
	}
	if a.host {
		accept(HostSet)
	}
	if len(a.peers) > 0 {
		peers := peerGroup(a.peers)
		g.groups = append(g.groups, peers)
		accept(peers.Name)
	}

	g.Name = nameOf(string(d), g.Rules)
	g.sets = append(g.sets, Set{Name: g.Name, Kind: Addresses})
	g.bucket = bucketName(d, crc32.ChecksumIEEE([]byte(g.Name))%buckets)
	g.entry = Rule{Source: g.Name, Verdict: Jump, Target: g.Name}
	if d == Ingress {
		g.entry = Rule{Destination: g.Name, Verdict: Jump, Target: g.Name}
	}
	return g
}

func bucketName(d Direction, i uint32) string {
	return fmt.Sprintf("%s%s-%02d", Prefix, d, i)
}

// splitBlocks parts the blocks that may open the host or link-local addresses, because they name
// nothing else, from those that may not.
func splitBlocks(blocks []block) (exact, broad []block) {
	for _, b := range blocks {
		if b.cidr.IsSingleIP() || b.cidr.Bits() >= linkLocal.Bits() && linkLocal.Contains(b.cidr.Addr()) {
			exact = append(exact, b)
		} else {
			broad = append(broad, block{cidr: b.cidr, except: append([]netip.Prefix{linkLocal}, b.except...)})
		}
	}
	return exact, broad
}

// rangesOf returns the union of blocks as sorted ranges that do not touch.
func rangesOf(blocks []block) []netipx.IPRange {
	var union netipx.IPSetBuilder
	for _, b := range blocks {
		var one netipx.IPSetBuilder
		one.AddPrefix(b.cidr)
		for _, except := range b.except {
			one.RemovePrefix(except)
		}
		set, _ := one.IPSet() // Only an invalid prefix is an error.
		union.AddSet(set)
	}
	set, _ := union.IPSet()
	return set.Ranges()
}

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
