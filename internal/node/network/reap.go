package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// reap does the slow part of every Detach so far, and frees their addresses.
func (n *Network) reap() error {
	return n.pool.clean(func(dirty map[netip.Addr]bool) error {
		return n.scrub(func(addr netip.Addr) bool { return dirty[addr] })
	})
}

// scrub deletes the retired links, then the tracked connections of the addresses that are gone,
// which would otherwise let a Pod with a reused address carry on its predecessor's traffic.
func (n *Network) scrub(gone flowsOf) error {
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
