package network

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestRestart(t *testing.T) {
	env, cfg := newEnv(t), newConfig(t, 0)
	n := openNode(t, cfg).watch(t, env, 0)
	np := newPolicy(t, env, "one-port", "{ingress: [{ports: [{port: 80}]}]}")
	web, db, gone := n.start(t, newPod(t, env, "web")), n.start(t, newPod(t, env, "db")), n.start(t, newPod(t, env, "gone"))
	n.kill()
	must(t, env.Client.Delete(t.Context(), gone.Pod))

	n = openNode(t, cfg)
	want := map[types.UID]netip.Addr{web.UID: web.addr, db.UID: db.addr, gone.UID: gone.addr}
	if got := n.Attached(); !maps.Equal(got, want) {
		t.Fatalf("Attached() = %v, want %v", got, want)
	}
	must(t, n.Detach(gone.UID))
	enforced := []probe{{web.place, "tcp4", db.at(80), true}, {web.place, "tcp4", db.at(81), false}}
	must(t, check(enforced...))

	late := n.watch(t, env, 0).start(t, newPod(t, env, "late"))
	must(t, check(append(enforced, probe{late.place, "tcp4", db.at(80), true})...))
	must(t, env.Client.Delete(t.Context(), np))
	eventually(t, probe{web.place, "tcp4", db.at(81), true})
}

func TestAttachAgain(t *testing.T) {
	env, cfg := newEnv(t), newConfig(t, 0)
	n := openNode(t, cfg).watch(t, env, 0)
	web, first := n.start(t, newPod(t, env, "web")), n.start(t, newPod(t, env, "db"))
	second := n.start(t, first.Pod)
	second.serve(t, 90)
	if second.addr != first.addr {
		t.Errorf("the address went from %s to %s", first.addr, second.addr)
	}
	must(t, check(probe{web.place, "tcp4", second.at(90), true}, probe{second.place, "tcp4", web.at(80), true}))
	n.kill()
	if links := first.sh(t, "ip link"); strings.Contains(links, podInterface) {
		t.Errorf("the first namespace still has its link:\n%s", links)
	}
}

func TestAReusedAddressInheritsNothing(t *testing.T) {
	a, b, cfg := newEnv(t), newEnv(t), newConfig(t, 0)
	cfg.PodCIDR = netip.MustParsePrefix("10.200.0.0/29")
	n := openNode(t, cfg).watch(t, a, 0)
	var pods []testPod
	for i := range 4 {
		pods = append(pods, n.start(t, newPod(t, a, fmt.Sprint("pod", i))))
	}
	outsider := newPod(t, b, "outsider")
	if _, err := n.Attach(t.Context(), outsider); !errors.Is(err, ErrNoAddress) {
		t.Fatalf("Attach to a full node: %v", err)
	}
	flow, err := pods[0].dial("udp4", pods[1].at(80))
	must(t, err)
	defer flow.Close()
	_, err = ask(flow)
	must(t, err)

	must(t, n.Detach(pods[1].UID))
	if heir := n.start(t, outsider); heir.addr != pods[1].addr {
		t.Fatalf("got %s, not the free address %s", heir.addr, pods[1].addr)
	}
	if _, err := ask(flow); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("the old flow met the new Pod with error %v", err)
	}
}

func TestManyAtOnceLeaveNothing(t *testing.T) {
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 0)
	db := n.start(t, newPod(t, env, "db"))
	contents := func() []string {
		return slices.Sorted(strings.Lines(n.router.sh(t, "ip -o link | cut -d: -f2; ip route; ip neigh show nud permanent; nft list ruleset")))
	}
	before := contents()

	var pods []*corev1.Pod
	for i := range 20 {
		name := fmt.Sprint("pod", i)
		newPolicy(t, env, name, fmt.Sprintf("{podSelector: {matchLabels: {app: %s}}, egress: [{ports: [{port: 80, endPort: %d}]}]}", name, 80+i))
		pods = append(pods, newPod(t, env, name))
	}
	var wg sync.WaitGroup
	for _, pod := range pods {
		wg.Go(func() {
			a, err := n.Attach(t.Context(), pod)
			if err == nil {
				err = errors.Join(check(probe{place{a.ns, a.IP}, "tcp4", db.at(80), true}), a.Close(), n.Detach(pod.UID), n.Detach(pod.UID))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	n.kill()
	if diff := cmp.Diff(before, contents()); diff != "" {
		t.Errorf("the router changed:\n%s", diff)
	}
}

func TestAFailedUpdateIsRepaired(t *testing.T) {
	env := newEnv(t)
	n := openNode(t, newConfig(t, 0)).watch(t, env, 0)
	web, db := n.start(t, newPod(t, env, "web")), n.start(t, newPod(t, env, "db"))
	n.router.sh(t, `nft list sets | awk '/set np-/ { print "flush set ip paddock", $2 }' | nft -f -`)
	must(t, check(probe{web.place, "tcp4", db.at(80), false}))

	newPolicy(t, env, "one-port", "{ingress: [{ports: [{port: 80}]}]}")
	eventually(t, probe{web.place, "tcp4", db.at(80), true}, probe{web.place, "tcp4", db.at(81), false})
}
