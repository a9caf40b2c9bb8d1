package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// ErrNoAddress means that every address of the Pod CIDR belongs to a Pod.
var ErrNoAddress = errors.New("no free address")

// addressPool hands out addresses in rotation, so that a freed one rests as long as it can. An
// address goes from taken to dirty, and is free again once the kernel has forgotten it.
type addressPool struct {
	span netipx.IPRange
	size int

	mu      sync.Mutex
	next    netip.Addr
	taken   map[netip.Addr]bool // with the dirty ones
	dirty   map[netip.Addr]bool
	cleaned broadcast
}

func newAddressPool(cfg Config) *addressPool {
	span := netipx.IPRangeFrom(cfg.hostAddr().Next(), netipx.PrefixLastIP(cfg.PodCIDR).Prev())
	const reserved = 4 // network, gateway, host and broadcast
	return &addressPool{
		span: span, size: 1<<(32-cfg.PodCIDR.Bits()) - reserved, next: span.From(),
		taken: map[netip.Addr]bool{}, dirty: map[netip.Addr]bool{},
	}
}

// take waits only if all that are left are dirty.
func (p *addressPool) take(ctx context.Context) (netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.taken) == p.size {
		if len(p.dirty) == 0 {
			return netip.Addr{}, fmt.Errorf("%w in %s", ErrNoAddress, p.span)
		}
		if err := p.cleaned.wait(ctx, &p.mu); err != nil {
			return netip.Addr{}, err
		}
	}
	for {
		addr := p.next
		if p.next = addr.Next(); !p.span.Contains(p.next) {
			p.next = p.span.From()
		}
		if !p.taken[addr] {
			p.taken[addr] = true
			return addr, nil
		}
	}
}

func (p *addressPool) adopt(addr netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken[addr] = true
}

func (p *addressPool) release(addr netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dirty[addr] = true
}

// clean frees the addresses that are dirty now, if purge succeeds in making the kernel forget them.
func (p *addressPool) clean(purge func(dirty map[netip.Addr]bool) error) error {
	p.mu.Lock()
	dirty := maps.Clone(p.dirty)
	p.mu.Unlock()
	if err := purge(dirty); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for addr := range dirty {
		delete(p.dirty, addr)
		delete(p.taken, addr)
	}
	p.cleaned.notify()
	return nil
}

func (p *addressPool) isFree(addr netip.Addr) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.span.Contains(addr) && !p.taken[addr]
}

// reap does the slow part of every Detach so far, and frees their addresses.
func (n *Network) reap() error {
	return n.pool.clean(func(dirty map[netip.Addr]bool) error {
		return n.purge(func(addr netip.Addr) bool { return dirty[addr] })
	})
}

// purge deletes the retired links, then the tracked connections of the addresses that are gone,
// which would otherwise let a Pod with a reused address carry on its predecessor's traffic.
func (n *Network) purge(gone flowsOf) error {
	err := n.router.Do(func() error {
		if err := deleteRetiredLinks(); err != nil {
			return fmt.Errorf("deleting the links of detached Pods: %w", err)
		}
		return gone.forget()
	})
	return errors.Join(err, gone.forget())
}

// deleteRetiredLinks deletes the whole group in one request, and so in one RCU grace period.
func deleteRetiredLinks() error {
	req := nl.NewNetlinkRequest(unix.RTM_DELLINK, unix.NLM_F_ACK)
	req.AddData(nl.NewIfInfomsg(unix.AF_UNSPEC))
	req.AddData(nl.NewRtAttr(unix.IFLA_GROUP, nl.Uint32Attr(retiredGroup)))
	_, err := req.Execute(unix.NETLINK_ROUTE, 0)
	return ignore(err, unix.ENODEV)
}

// flowsOf selects the tracked connections that have an end for which it is true.
type flowsOf func(netip.Addr) bool

// MatchConntrackFlow implements netlink.CustomConntrackFilter.
func (f flowsOf) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	// The source of each direction is a true end, whatever was translated.
	for _, ip := range []net.IP{flow.Forward.SrcIP, flow.Reverse.SrcIP} {
		if addr, ok := netipx.FromStdIP(ip); ok && f(addr) {
			return true
		}
	}
	return false
}

// forget deletes them in the calling thread's namespace.
func (f flowsOf) forget() error {
	h, err := netlink.NewHandle(unix.NETLINK_NETFILTER)
	if err != nil {
		return err
	}
	defer h.Close()
	_, err = consistent(func() (uint, error) {
		return h.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, f)
	})
	if err != nil {
		return fmt.Errorf("deleting tracked connections: %w", err)
	}
	return nil
}
