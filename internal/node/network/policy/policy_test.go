package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

const tcp, udp = 6, 17

var (
	podCIDR = netip.MustParsePrefix("10.200.0.0/24")

	addrs = map[string]netip.Addr{
		"dns":         netip.MustParseAddr("10.200.0.1"),
		"uplink":      netip.MustParseAddr("10.200.0.2"),
		"web":         netip.MustParseAddr("10.200.0.3"),
		"db":          netip.MustParseAddr("10.200.0.4"),
		"outsider":    netip.MustParseAddr("10.200.0.5"),
		"remote":      netip.MustParseAddr("10.201.0.3"),
		"host":        netip.MustParseAddr("192.168.1.10"),
		"public-host": netip.MustParseAddr("203.0.113.10"),
		"lan":         netip.MustParseAddr("192.168.1.1"),
		"cgnat":       netip.MustParseAddr("100.100.100.200"),
		"metadata":    netip.MustParseAddr("169.254.169.254"),
		"multicast":   netip.MustParseAddr("224.0.0.251"),
		"internet":    netip.MustParseAddr("198.51.100.7"),
	}
	hostAddrs = []netip.Addr{addrs["uplink"], addrs["host"], addrs["public-host"]}
)

func parse(t *testing.T, name, spec string) *networkingv1.NetworkPolicy {
	t.Helper()
	np := &networkingv1.NetworkPolicy{}
	np.Namespace, np.Name = "a", name
	if err := yaml.UnmarshalStrict([]byte(spec), &np.Spec); err != nil {
		t.Fatal(err)
	}
	return np
}

func cluster() *State {
	s := NewState(podCIDR)
	for _, name := range []string{"a", "b", "kube-system"} {
		s.SetNamespace(name, labels.Set{corev1.LabelMetadataName: name})
	}
	sql := []corev1.ContainerPort{{Name: "sql", Protocol: corev1.ProtocolTCP, ContainerPort: 5432}}
	s.SetPod("dns", ClusterDNS(addrs["dns"]))
	s.SetPod("web", Pod{Namespace: "a", Labels: labels.Set{"app": "web"}, Addr: addrs["web"], Local: true})
	s.SetPod("db", Pod{Namespace: "a", Labels: labels.Set{"app": "db"}, Addr: addrs["db"], Ports: sql, Local: true})
	s.SetPod("outsider", Pod{Namespace: "b", Labels: labels.Set{"app": "web"}, Addr: addrs["outsider"], Local: true})
	s.SetPod("remote", Pod{Namespace: "a", Addr: addrs["remote"]})
	return s
}

func TestConnections(t *testing.T) {
	const egress, ingress = "{policyTypes: [Egress], egress: ", "{policyTypes: [Ingress], ingress: "
	tests := map[string]struct {
		policies    []string // of namespace a
		allow, deny []string
	}{
		"defaults": {
			allow: []string{"web db 80", "web internet 443", "web dns 53/udp", "web remote 80", "host web 80", "uplink web 80"},
			deny: []string{
				"web outsider 80", "outsider web 80", "web host 22", "web public-host 22", "web uplink 22",
				"web lan 80", "web cgnat 80", "web metadata 80", "web multicast 5353/udp", "internet web 80",
			},
		},
		"no rules deny all": {
			policies: []string{"{policyTypes: [Ingress, Egress]}"},
			allow:    []string{"outsider internet 80"},
			deny:     []string{"web db 80", "web internet 80", "web dns 53/udp", "host web 80"},
		},
		"rules of a type that is not listed do nothing": {
			policies: []string{"{policyTypes: [Ingress], egress: [{}]}"},
			allow:    []string{"web internet 80"},
			deny:     []string{"web lan 80"},
		},
		"ingress alone opens to another namespace": {
			policies: []string{ingress + "[{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: b}}}]}]}"},
			allow:    []string{"outsider web 80"},
			deny:     []string{"db web 80", "web outsider 80"},
		},
		"egress alone does not": {
			policies: []string{egress + "[{to: [{namespaceSelector: {}}]}]}"},
			allow:    []string{"web db 80"},
			deny:     []string{"web outsider 80"},
		},
		"a podSelector stays in its namespace": {
			policies: []string{ingress + "[{from: [{podSelector: {matchLabels: {app: web}}}]}]}"},
			allow:    []string{"web db 80"},
			deny:     []string{"outsider db 80", "db web 80"},
		},
		"everywhere is not the host or link-local": {
			policies: []string{egress + "[{}, {to: [{ipBlock: {cidr: 0.0.0.0/0}}, {ipBlock: {cidr: 192.168.1.0/24}}, {ipBlock: {cidr: 169.254.0.0/15}}]}]}"},
			allow:    []string{"web lan 80", "web cgnat 80"},
			deny:     []string{"web host 22", "web public-host 22", "web uplink 22", "web metadata 80"},
		},
		"a block that names them opens them": {
			policies: []string{egress + "[{to: [{ipBlock: {cidr: 192.168.1.10/32}}, {ipBlock: {cidr: 169.254.169.0/24}}]}]}"},
			allow:    []string{"web host 22", "web metadata 80"},
			deny:     []string{"web public-host 22", "web lan 80"},
		},
		"an exception binds only its own block": {
			policies: []string{egress + "[{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [192.168.0.0/16, 100.64.0.0/10]}}, {ipBlock: {cidr: 192.168.1.0/30}}]}]}"},
			allow:    []string{"web lan 80", "web internet 80"},
			deny:     []string{"web cgnat 80"},
		},
		"an IPv6 block allows nothing": {
			policies: []string{egress + "[{to: [{ipBlock: {cidr: '::/0'}}]}]}"},
			deny:     []string{"web internet 80"},
		},
		"ports": {
			policies: []string{egress + "[{ports: [{port: 80, endPort: 90}, {port: sql}]}]}", egress + "[{ports: [{protocol: UDP}]}]}"},
			allow:    []string{"web db 80", "web db 90", "web db 5432", "web db 1/udp"},
			deny:     []string{"web db 79", "web db 91", "db web 5432"},
		},
		"DNS by the usual selector": {
			policies: []string{egress + "[{to: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: kube-dns}}}], ports: [{port: dns, protocol: UDP}]}]}"},
			allow:    []string{"web dns 53/udp"},
			deny:     []string{"web dns 53", "web db 53/udp"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			s, k := cluster(), newKernel(hostAddrs...)
			for i, spec := range tt.policies {
				s.SetPolicy(Compile(parse(t, fmt.Sprint(i), spec)))
			}
			k.apply(t, s.Whole())
			for want, connections := range map[bool][]string{true: tt.allow, false: tt.deny} {
				for _, c := range connections {
					var from, to, suffix string
					p := packet{protocol: tcp}
					if n, _ := fmt.Sscanf(c, "%s %s %d/%s", &from, &to, &p.port, &suffix); n == 4 {
						p.protocol = udp
					}
					p.from, p.to = addrs[from], addrs[to]
					local := func(name string) bool { m := s.pods[types.UID(name)]; return m != nil && m.Local }
					got := (!local(from) || k.accepts(string(Egress), p)) && (!local(to) || k.accepts(string(Ingress), p))
					if got != want {
						t.Errorf("%s: allowed = %v, want %v", c, got, want)
					}
				}
			}
		})
	}
}

func TestAPolicyOfItsOwnCostsAPodOnlyElements(t *testing.T) {
	s := cluster()
	for i := range 50 {
		id := fmt.Sprint("s", i)
		s.SetPolicy(Compile(parse(t, id, "{podSelector: {matchLabels: {id: "+id+"}}, policyTypes: [Egress], egress: [{ports: [{port: 443}]}]}")))
		s.SetPod(types.UID(id), Pod{
			Namespace: "a", Labels: labels.Set{"id": id}, Addr: netip.AddrFrom4([4]byte{10, 200, 0, byte(100 + i)}), Local: true,
		})
		// It holds a grant in each direction, and is a peer in its namespace.
		if c := s.Next(); i > 0 && (len(c.AddElements) != 3 || len(c.AddSets)+len(c.WriteChains) > 0) {
			t.Fatalf("Pod %d changed %+v", i, c)
		}
	}
}

func TestAPolicyOverTheLimitIsolates(t *testing.T) {
	np := parse(t, "huge", "{podSelector: {matchLabels: {app: web}}, policyTypes: [Egress], egress: [{}]}")
	np.Spec.Egress[0].Ports = make([]networkingv1.NetworkPolicyPort, MaxEntries)
	s, k := cluster(), newKernel()
	s.SetPolicy(Compile(np))
	k.apply(t, s.Whole())

	if k.accepts(string(Egress), packet{addrs["web"], addrs["internet"], tcp, 80}) {
		t.Error("its Pod has egress")
	}
	if err := s.Check(s.pods["web"].Pod); !errors.Is(err, ErrTooLarge) {
		t.Errorf("Check of its Pod = %v", err)
	}
	if err := s.Check(s.pods["db"].Pod); err != nil {
		t.Errorf("Check of another Pod = %v", err)
	}
}

func TestRemote(t *testing.T) {
	for pod, want := range map[string]bool{
		"{status: {podIPs: [{ip: 10.201.0.3}]}}":                  true,
		"{status: {podIPs: [{ip: 'fd00::3'}, {ip: 10.201.0.3}]}}": true,
		"{status: {}}":                                                       false,
		"{status: {podIPs: [{ip: 10.200.0.3}]}}":                             false,
		"{status: {podIPs: [{ip: 169.254.169.254}]}}":                        false,
		"{status: {phase: Succeeded, podIPs: [{ip: 10.201.0.3}]}}":           false,
		"{spec: {hostNetwork: true}, status: {podIPs: [{ip: 192.168.1.7}]}}": false,
	} {
		var p corev1.Pod
		if err := yaml.UnmarshalStrict([]byte(pod), &p); err != nil {
			t.Fatal(err)
		}
		if got, ok := Remote(&p, podCIDR); ok != want || got.Local || ok && got.Addr != addrs["remote"] {
			t.Errorf("Remote(%s) = %+v, %v", pod, got, ok)
		}
	}
}
