package network

import (
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
)

var anywhere = netip.MustParsePrefix("0.0.0.0/0")

// Every link has just two ends, so all use the same two hardware addresses. No neighbour entry can
// then go stale, not even one in a snapshot.
var (
	outerMAC = net.HardwareAddr{0x02, 'p', 'a', 'd', 0, 1}
	innerMAC = net.HardwareAddr{0x02, 'p', 'a', 'd', 0, 2}
)

// newVeth describes a veth whose inner end is made right in its namespace. Moving it there would
// wait for an RCU grace period, as would letting the kernel trim the default number of queues.
func newVeth(outer, inner string, ns *os.File, mtu int) *netlink.Veth {
	veth := netlink.NewVeth(netlink.LinkAttrs{
		Name: outer, HardwareAddr: outerMAC, MTU: mtu, TxQLen: -1, NumTxQueues: 1, NumRxQueues: 1,
	})
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = inner, innerMAC, netlink.NsFd(ns.Fd())
	return veth
}

func linkAt(index int) netlink.Link {
	return &netlink.Device{Index: index}
}

func linkAddr(addr netip.Addr) *netlink.Addr {
	return &netlink.Addr{IPNet: netipx.AddrIPNet(addr)}
}

func routeOn(link netlink.Link, addr netip.Addr) *netlink.Route {
	return &netlink.Route{LinkIndex: link.Attrs().Index, Dst: netipx.AddrIPNet(addr), Scope: netlink.SCOPE_LINK}
}

func routeVia(link netlink.Link, dst netip.Prefix, hop netip.Addr) *netlink.Route {
	return &netlink.Route{
		LinkIndex: link.Attrs().Index, Dst: netipx.PrefixIPNet(dst), Gw: hop.AsSlice(), Flags: int(netlink.FLAG_ONLINK),
	}
}

func neighbour(link netlink.Link, addr netip.Addr, mac net.HardwareAddr) *netlink.Neigh {
	return &netlink.Neigh{LinkIndex: link.Attrs().Index, IP: addr.AsSlice(), HardwareAddr: mac, State: netlink.NUD_PERMANENT}
}

// consistent repeats a dump until no change in the kernel interrupts it.
func consistent[T any](dump func() (T, error)) (T, error) {
	for {
		if result, err := dump(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			return result, err
		}
	}
}
