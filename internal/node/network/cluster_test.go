package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/testenv"
)

// The host's neighbour plays another node, with its Pods, and an API server.
func TestAmongOtherNodes(t *testing.T) {
	host, lan := newLAN(t)
	ours, theirs, ctx := newEnv(t), newEnv(t), t.Context()
	cfg := Config{Dir: t.TempDir(), PodCIDR: netip.MustParsePrefix("10.80.0.0/21"), ClusterCIDR: netip.MustParsePrefix("10.80.0.0/12")}
	t.Cleanup(func() { must(t, Leave(context.Background(), cfg)) })
	must(t, sysctl("ipv4/ip_forward", "1"))
	// As a network plugin does, and a kube-proxy that sends a Service to an endpoint.
	host.sh(t, `nft 'table ip cluster {
		chain out { type nat hook postrouting priority srcnat; oif != lo masquerade; }
		chain in { type nat hook prerouting priority dstnat; ip daddr 10.80.15.1 dnat to 192.168.77.2; }
	}'`)
	t.Cleanup(func() { must(t, deleteTable("cluster")) })

	create := func(obj client.Object) {
		must(t, ours.Client.Create(ctx, obj))
		t.Cleanup(func() { _ = ours.Client.Delete(context.Background(), obj, client.GracePeriodSeconds(0)) })
	}
	other := &corev1.Node{
		Name: "other", Labels: map[string]string{paddock.NodeLabel: "true"}, Annotations: map[string]string{paddock.PodCIDRAnnotation: "10.80.8.0/21"},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: lan.addr.String()}}},
	}
	create(other)
	create(&discoveryv1.EndpointSlice{
		Namespace: "default", Name: "kubernetes", AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{lan.addr.String()}}}, Ports: []discoveryv1.EndpointPort{{Port: new(int32(6443))}},
	})
	lan.serve(t, 80, 6443)
	remote := func(env *testenv.Env, addr string) place {
		pod := &corev1.Pod{ObjectMeta: env.Meta("remote"), Spec: corev1.PodSpec{NodeName: other.Name, Containers: []corev1.Container{{Name: "main", Image: "none"}}}}
		create(pod)
		pod.Status.PodIPs = []corev1.PodIP{{IP: addr}}
		must(t, env.Client.Status().Update(ctx, pod))
		lan.sh(t, "ip link set lo up; ip address add "+addr+" dev lo")
		p := place{lan.ns, netip.MustParseAddr(addr)}
		p.serve(t, 80)
		return p
	}
	friend, outsider := remote(ours, "10.80.8.5"), remote(theirs, "10.80.8.6")

	n := openNode(t, cfg)
	n.watchWith(t, ours, 0, func(mgr manager.Manager) error { return n.Join(mgr, ours.Config, "test") })
	web := n.start(t, newPod(t, ours, "web"))
	routed := func(want string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if got := host.sh(t, fmt.Sprint("ip route show proto ", routeProtocol)); got != want {
				return fmt.Errorf("got routes %q, want %q", got, want)
			}
			return nil
		})
	}
	routed("10.80.8.0/21 via 192.168.77.2 dev lan")

	// The receiver's node decides, so it must see who sent.
	for _, to := range []place{friend, outsider} {
		if seen, err := web.call("tcp4", to.at(80)); seen != web.addr.String() {
			t.Errorf("%s saw a call from %q (%v), want %s", to.addr, seen, err, web.addr)
		}
	}
	must(t, check(
		probe{web.place, "tcp4", lan.at(6443), true},
		probe{web.place, "tcp4", lan.at(80), false},
		probe{web.place, "tcp4", netip.MustParseAddrPort("10.80.15.1:80"), false},
	))
	for from, allowed := range map[place]bool{friend: true, outsider: false, lan: false} {
		lan.sh(t, "ip route replace 10.80.0.0/21 via 192.168.77.1 src "+from.addr.String())
		must(t, check(probe{from, "tcp4", web.at(80), allowed}))
	}

	must(t, ours.Client.Delete(ctx, other))
	routed("")
	must(t, errors.Join(syncRoutes(cfg.nextHops([]corev1.Node{*other})), Leave(ctx, cfg)))
	routed("")
}
