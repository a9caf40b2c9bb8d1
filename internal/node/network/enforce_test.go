package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"paddock.dev/paddock/internal/node/network/policy"
	"paddock.dev/paddock/internal/testenv"
)

func TestDefaults(t *testing.T) {
	host, lan := newLAN(t)
	a, b, cfg := newEnv(t), newEnv(t), newConfig(t, 0)
	n := openNode(t, cfg).watch(t, a, 0)
	web, db, outsider := n.start(t, newPod(t, a, "web")), n.start(t, newPod(t, a, "db")), n.start(t, newPod(t, b, "web"))
	uplink := place{host.ns, cfg.hostAddr()}
	for _, p := range []place{host, uplink, lan} {
		p.serve(t, 80)
	}
	n.router.serve(t, 53, cfg.APIPort, 10256)

	for _, network := range []string{"tcp4", "udp4"} {
		must(t, check(
			probe{web.place, network, db.at(80), true},
			probe{web.place, network, n.router.at(53), true},
			probe{web.place, network, n.router.at(cfg.APIPort), network == "tcp4"},
			probe{host, network, web.at(80), true},
			probe{n.router, network, lan.at(80), true},
			probe{web.place, network, outsider.at(80), false},
			probe{web.place, network, n.router.at(10256), false},
			probe{web.place, network, host.at(80), false},
			probe{web.place, network, uplink.at(80), false},
			probe{web.place, network, lan.at(80), false},
		))
	}
	must(t, lacks(n.router.sh(t, "nft list table ip paddock"),
		"1.0.0.0-9.255.255.255", "-169.253.255.255", "169.255.0.0-172.15.255.255", "192.169.0.0-223.255.255.255"))
	must(t, lacks(web.sh(t, "ip link show eth0"), "mtu 1400"))
	if addrs := web.sh(t, "ip -6 addr show eth0"); addrs != "" {
		t.Errorf("a Pod has IPv6: %s", addrs)
	}
}

func TestAgentsAndServices(t *testing.T) {
	host, _ := newLAN(t)
	env, cfg := newEnv(t), newConfig(t, 0)
	n := openNode(t, cfg).watch(t, env, 0)
	newPolicy(t, env, "closed", "{podSelector: {matchLabels: {app: closed}}, policyTypes: [Ingress, Egress]}")
	web, db, closed := n.start(t, newPod(t, env, "web")), n.start(t, newPod(t, env, "db")), n.start(t, newPod(t, env, "closed"))
	db.serve(t, 49982, 49983, 49998, 49999)
	closed.serve(t, 49983)

	// Translated as kube-proxy does it.
	service := place{addr: cfg.ServiceCIDR.Addr().Next()}
	n.router.sh(t, fmt.Sprintf(`nft 'table ip services { chain prerouting { type nat hook prerouting priority dstnat
		ip daddr %s tcp dport 1 dnat to %s; ip daddr %[1]s tcp dport 2 dnat to %[3]s; ip daddr %[1]s tcp dport 3 dnat to %[4]s; }; }'`,
		service.addr, db.at(80), db.at(49983), closed.at(80)))

	for _, from := range []place{web.place, host} {
		must(t, check(
			probe{from, "tcp4", db.at(49982), true},
			probe{from, "tcp4", db.at(49983), false},
			probe{from, "tcp4", db.at(49998), false},
			probe{from, "tcp4", db.at(49999), true},
			probe{from, "tcp4", service.at(1), true},
			probe{from, "tcp4", service.at(2), false},
			probe{from, "tcp4", service.at(3), false},
			probe{from, "tcp4", service.at(4), false},
		))
	}
	for _, to := range []netip.AddrPort{db.at(49983), closed.at(49983), closed.at(80)} {
		conn, err := n.Dial(t.Context(), to)
		must(t, err)
		if from, err := ask(conn); from != cfg.gateway().String() {
			t.Errorf("Dial(%s) came from %q: %v", to, from, err)
		}
		conn.Close()
	}
}

func TestPoliciesFollowTheCluster(t *testing.T) {
	a, b := newEnv(t), newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, a, 0)
	db, web := n.start(t, newPod(t, a, "db")), n.start(t, newPod(t, b, "web"))
	open := func(allowed bool) probe { return probe{web.place, "tcp4", db.at(81), allowed} }

	np := newPolicy(t, a, "friends", `{ingress: [{
		from: [{namespaceSelector: {matchLabels: {friend: "yes"}}, podSelector: {matchLabels: {app: web}}}],
		ports: [{port: alt}, {protocol: UDP, port: 81, endPort: 82}]}]}`)
	must(t, check(open(false)))
	label(t, b, &corev1.Namespace{Name: b.Namespace}, "friend", "yes")
	eventually(t, open(true))
	must(t, check(
		probe{web.place, "tcp4", db.at(82), false},
		probe{web.place, "udp4", db.at(80), false},
		probe{web.place, "udp4", db.at(81), true},
		probe{web.place, "udp4", db.at(82), true},
		probe{db.place, "tcp4", web.at(81), false},
	))
	label(t, b, web.Pod, "app", "other")
	eventually(t, open(false))
	label(t, b, web.Pod, "app", "web")
	eventually(t, open(true))
	must(t, a.Client.Delete(t.Context(), np))
	eventually(t, open(false))
}

func TestEgressPastTheHost(t *testing.T) {
	host, lan := newLAN(t)
	host.sh(t, "iptables -P FORWARD DROP")
	t.Cleanup(func() { host.sh(t, "iptables -P FORWARD ACCEPT") })
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 0)
	newPolicy(t, env, "all", "{policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}]}")
	newPolicy(t, env, "host", "{podSelector: {matchLabels: {app: admin}}, egress: [{to: [{ipBlock: {cidr: 192.168.77.1/32}}]}]}")
	web, admin := n.start(t, newPod(t, env, "web")), n.start(t, newPod(t, env, "admin"))
	host.serve(t, 80)
	lan.serve(t, 80)

	if from, err := web.call("tcp4", lan.at(80)); from != host.addr.String() {
		t.Errorf("the neighbour was called by %q, not by the host: %v", from, err)
	}
	must(t, check(
		probe{web.place, "tcp4", host.at(80), false},
		probe{admin.place, "tcp4", host.at(80), true},
		probe{admin.place, "tcp4", web.at(80), false},
	))

	// A new address is closed from the start, and soon known to the router.
	added := place{host.ns, netip.MustParseAddr("192.168.77.3")}
	host.sh(t, "ip addr add 192.168.77.3/24 dev lan")
	added.serve(t, 80)
	must(t, check(probe{web.place, "tcp4", added.at(80), false}))
	testenv.Eventually(t, func() error { return lacks(n.router.sh(t, "nft list set ip paddock host"), "192.168.77.3") })
}

func TestStrayPacketsAreDropped(t *testing.T) {
	host, lan := newLAN(t)
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 0)
	newPolicy(t, env, "open", "{ingress: [{}]}")
	web, db, other := n.start(t, newPod(t, env, "web")), n.start(t, newPod(t, env, "db")), n.start(t, newPod(t, env, "other"))
	web.sh(t, fmt.Sprintf("ip addr add %s dev lo", other.addr))
	host.sh(t, "nft delete table ip "+forwardingTable) // As on a host that is a router.

	var listener *net.UDPConn
	must(t, inNamespace(db.ns, func() (err error) {
		listener, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(db.at(90)))
		return err
	}))
	defer listener.Close()
	for _, from := range []place{lan, {web.ns, other.addr}, web.place} {
		must(t, inNamespace(from.ns, func() error {
			conn, err := net.DialUDP("udp4", net.UDPAddrFromAddrPort(from.at(0)), net.UDPAddrFromAddrPort(db.at(90)))
			if err != nil {
				return err
			}
			_, err = conn.Write([]byte("?"))
			return errors.Join(err, conn.Close())
		}))
	}
	must(t, listener.SetDeadline(time.Now().Add(10*time.Second)))
	if _, from, err := listener.ReadFromUDPAddrPort(make([]byte, 1)); from.Addr() != web.addr {
		t.Errorf("the first packet to arrive is from %s, not the honest one: %v", from, err)
	}
}

func TestPolicyPrecedesItsPod(t *testing.T) {
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 200*time.Millisecond)
	db := n.start(t, newPod(t, env, "db"))
	startAndCheck := func(name string, allowed bool) {
		t.Helper()
		must(t, check(probe{n.start(t, newPod(t, env, name)).place, "tcp4", db.at(80), allowed}))
	}

	np := newPolicy(t, env, "egress", "{policyTypes: [Egress]}")
	startAndCheck("after-create", false)
	np.Spec.Egress = make([]networkingv1.NetworkPolicyEgressRule, 1)
	must(t, env.Client.Update(t.Context(), np))
	startAndCheck("after-update", true)
	newPolicy(t, env, "isolate", "{policyTypes: [Egress]}")
	startAndCheck("after-second", true)
	must(t, env.Client.Delete(t.Context(), np))
	startAndCheck("after-delete", false)
}

func TestAChangeHoldsOnceItHasBeenAwaited(t *testing.T) {
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 200*time.Millisecond)
	db, web := n.start(t, newPod(t, env, "db")), n.start(t, newPod(t, env, "web"))
	newPolicy(t, env, "shut", `{podSelector: {matchLabels: {shut: "true"}}, policyTypes: [Egress]}`)
	for i := range 20 {
		shut := i%2 == 0
		label(t, env, web.Pod, "shut", fmt.Sprint(shut))
		known, err := n.AwaitPolicy(t.Context(), web.Namespace, web.UID, web.ResourceVersion)
		must(t, errors.Join(err, check(probe{web.place, "tcp4", db.at(80), !shut})))
		if !known {
			t.Fatal("the node does not know its Pod")
		}
	}
	if known, err := n.AwaitPolicy(t.Context(), web.Namespace, "gone", web.ResourceVersion); known || err != nil {
		t.Errorf("for a Pod that is gone: got %t, %v", known, err)
	}
}

func TestLargePolicies(t *testing.T) {
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 0)
	db := n.start(t, newPod(t, env, "db"))
	policyOf := func(name string, size int) {
		var blocks, ports strings.Builder
		for i := range size {
			fmt.Fprintf(&blocks, "{ipBlock: {cidr: 172.16.%d.%d/31}},", i/64, i%64*4)
			fmt.Fprintf(&ports, "{port: %d},", 82+i)
		}
		newPolicy(t, env, name, fmt.Sprintf(
			"{podSelector: {matchLabels: {app: %s}}, egress: [{to: [%s {podSelector: {}}], ports: [%s]}]}", name, &blocks, &ports))
	}

	policyOf("huge", policy.MaxEntries/2)
	if _, err := n.Attach(t.Context(), newPod(t, env, "huge")); !errors.Is(err, policy.ErrTooLarge) {
		t.Errorf("Attach under a policy that is too large: %v", err)
	}
	policyOf("large", policy.MaxEntries/2-1)
	large := n.start(t, newPod(t, env, "large"))
	must(t, check(probe{large.place, "tcp4", db.at(82), true}, probe{large.place, "tcp4", db.at(80), false}))
	if got := n.Attached(); len(got) != 2 {
		t.Errorf("Attached() = %v", got)
	}
}
