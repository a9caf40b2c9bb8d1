package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/network/nftable"
	"paddock.dev/paddock/internal/node/network/policy"
)

// Network attaches a node's Pods to its router. It is safe for concurrent use, but calls of Attach
// and Detach for one Pod must not overlap.
type Network struct {
	router  *Router
	netlink *netlink.Handle // in the router
	pool    *addressPool
	lister  policyLister

	reaping, repairing trigger
	workers            sync.WaitGroup
	stop               context.CancelFunc
	closeOnce          sync.Once

	mu       sync.Mutex
	attached map[types.UID]*attachedPod
	pods     map[types.UID]*corev1.Pod    // from the cache
	versions map[string]map[string]string // of the policies in state, by namespace, then name
	state    *policy.State
	table    *nftable.Table
	// enforcing is true from the first full view of the cluster until Close. Outside that time the
	// kernel keeps the rules that it has.
	enforcing bool
	observed  broadcast // when enforcing begins, and when an object changes
}

type attachedPod struct {
	podLink
	pod *corev1.Pod // nil if adopted, until the cache has it
}

// Open calls Setup and adopts the Pods that a previous daemon attached. Their rules stay as they
// are until Watch has seen the whole cluster.
func Open(ctx context.Context, cfg Config) (*Network, error) {
	// Before Setup reads the host's addresses, so that no change falls between.
	hostChanges, err := subscribeToHost()
	if err != nil {
		return nil, fmt.Errorf("watching the host's addresses: %w", err)
	}
	n, err := open(ctx, cfg)
	if err != nil {
		hostChanges.Close()
		return nil, err
	}
	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.workers.Go(func() { n.router.followHost(ctx, hostChanges) })
	n.workers.Go(func() { n.reaping.serve(ctx, "Removing the links of detached Pods", n.reap) })
	n.workers.Go(func() { n.repairing.serve(ctx, "Enforcing NetworkPolicy", n.repair) })
	return n, nil
}

func open(ctx context.Context, cfg Config) (*Network, error) {
	router, err := Setup(ctx, cfg)
	if err != nil {
		return nil, err
	}
	handle, err := netlink.NewHandleAt(netns.NsHandle(router.ns.Fd()), unix.NETLINK_ROUTE)
	if err != nil {
		router.Close()
		return nil, fmt.Errorf("opening netlink in the router: %w", err)
	}
	n := &Network{
		router: router, netlink: handle, pool: newAddressPool(cfg),
		reaping: newTrigger(), repairing: newTrigger(),
		attached: map[types.UID]*attachedPod{},
		pods:     map[types.UID]*corev1.Pod{},
		versions: map[string]map[string]string{},
		state:    policy.NewState(cfg.PodCIDR),
		table:    nftable.New(router.ns, routerTable),
	}
	if cfg.ClusterCIDR.IsValid() {
		n.state.Join(cfg.ClusterCIDR)
	}
	n.state.SetPod("cluster-dns", policy.ClusterDNS(router.Gateway()))
	if err := n.adopt(); err != nil {
		return nil, errors.Join(err, n.release())
	}
	return n, nil
}

func (n *Network) adopt() error {
	links, err := n.findLinks()
	if err != nil {
		return err
	}
	for uid, link := range links {
		n.attached[uid] = &attachedPod{podLink: link}
		n.pool.adopt(link.addr)
	}
	return n.purge(n.pool.isFree)
}

// Close finishes the removals that Detach began. Attached Pods keep their links and their rules.
func (n *Network) Close() (err error) {
	n.closeOnce.Do(func() {
		n.stop()
		n.workers.Wait()
		err = errors.Join(n.reap(), n.release())
	})
	return err
}

func (n *Network) release() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.enforcing = false
	n.netlink.Close()
	return errors.Join(n.table.Close(), n.router.Close())
}

// Attached returns the address of every attached Pod, adopted ones too.
func (n *Network) Attached() map[types.UID]netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	addrs := make(map[types.UID]netip.Addr, len(n.attached))
	for uid, a := range n.attached {
		addrs[uid] = a.addr
	}
	return addrs
}

// Dial opens a TCP connection from the router. It reaches every port of a Pod, whatever the policy.
func (n *Network) Dial(ctx context.Context, to netip.AddrPort) (conn net.Conn, err error) {
	err = n.router.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp4", to.String())
		return err
	})
	return conn, err
}
