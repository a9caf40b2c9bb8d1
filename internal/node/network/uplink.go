package network

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// ErrCIDRInUse means that the host, or another Paddock on it, uses the addresses of a Config.
var ErrCIDRInUse = errors.New("addresses in use")

const (
	loopbackIndex = 1
	ethernetMTU   = 1500
)

// cidrs is the uplink's alias, which records what the router was made for.
func (c Config) cidrs() string {
	return fmt.Sprintf("%s and %s", c.PodCIDR, cmp.Or(c.ServiceCIDR, c.ClusterCIDR))
}

// checkHost refuses CIDRs that would hide an address or a route of the host.
func checkHost(cfg Config) error {
	own := -1
	if uplink, err := netlink.LinkByName(cfg.hostName()); err == nil {
		own = uplink.Attrs().Index
		if was := uplink.Attrs().Alias; was != "" && was != cfg.cidrs() && isPinned(cfg.pin()) {
			return fmt.Errorf("%w: the network in %s is still up with %s", ErrCIDRInUse, cfg.Dir, was)
		}
	}
	// Every table, since the host's addresses are routes in the local one.
	routes, err := consistent(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	})
	if err != nil {
		return fmt.Errorf("listing the host's routes: %w", err)
	}
	for _, route := range routes {
		dst, _ := netipx.FromStdIPNet(route.Dst)
		for _, cidr := range []netip.Prefix{cfg.PodCIDR, cfg.ServiceCIDR} {
			if route.LinkIndex != own && dst.Bits() >= cidr.Bits() && cidr.Overlaps(dst) {
				return fmt.Errorf("%w: the host has a route to %s, within %s; choose another CIDR", ErrCIDRInUse, dst, cidr)
			}
		}
	}
	return nil
}

func (r *Router) connectUplink() error {
	name := r.cfg.hostName()
	uplink, err := netlink.LinkByName(name)
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		uplink, err = r.addUplink()
	}
	if err != nil {
		return fmt.Errorf("making link %s: %w", name, err)
	}
	r.mtu = uplink.Attrs().MTU

	if err := r.Do(r.configureRouterEnd); err != nil {
		return fmt.Errorf("configuring the router's uplink: %w", err)
	}
	err = errors.Join(
		disableIPv6(name),
		sysctl(forwardingKey(name), "1"),
		netlink.LinkSetAlias(uplink, r.cfg.cidrs()),
		netlink.AddrReplace(uplink, linkAddr(r.cfg.hostAddr())),
		netlink.LinkSetUp(uplink),
		netlink.RouteReplace(routeVia(uplink, r.cfg.PodCIDR, r.Gateway())),
	)
	if r.cfg.ServiceCIDR.IsValid() {
		err = errors.Join(err, netlink.RouteReplace(routeVia(uplink, r.cfg.ServiceCIDR, r.Gateway())))
	}
	if err != nil {
		return fmt.Errorf("configuring link %s: %w", name, err)
	}
	return nil
}

func (r *Router) addUplink() (netlink.Link, error) {
	mtu, err := hostMTU()
	if err != nil {
		return nil, err
	}
	uplink := newVeth(r.cfg.hostName(), routerUplink, r.ns, mtu)
	return uplink, netlink.LinkAdd(uplink)
}

func (r *Router) configureRouterEnd() error {
	uplink, err := netlink.LinkByName(routerUplink)
	if err != nil {
		return err
	}
	return errors.Join(
		netlink.LinkSetUp(linkAt(loopbackIndex)),
		netlink.AddrReplace(uplink, linkAddr(r.Gateway())),
		netlink.LinkSetUp(uplink),
		netlink.RouteReplace(routeOn(uplink, r.cfg.hostAddr())),
		netlink.RouteReplace(routeVia(uplink, anywhere, r.cfg.hostAddr())),
		netlink.RouteReplace(&netlink.Route{Dst: netipx.PrefixIPNet(r.cfg.PodCIDR), Type: unix.RTN_UNREACHABLE}),
	)
}

// hostMTU returns the MTU of the host's default route.
func hostMTU() (int, error) {
	routes, err := consistent(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_V4) })
	if err != nil {
		return 0, err
	}
	// The kernel lists the preferred route first.
	i := slices.IndexFunc(routes, func(r netlink.Route) bool {
		dst, _ := netipx.FromStdIPNet(r.Dst)
		return dst == anywhere && r.Type == unix.RTN_UNICAST
	})
	if i < 0 {
		return ethernetMTU, nil
	}
	route := routes[i]
	if len(route.MultiPath) > 0 {
		route.LinkIndex = route.MultiPath[0].LinkIndex
	}
	link, err := netlink.LinkByIndex(route.LinkIndex)
	if err != nil {
		return 0, err
	}
	return min(cmp.Or(route.MTU, link.Attrs().MTU), unix.IP_MAXPACKET), nil
}

func deleteLink(name string) error {
	link, err := netlink.LinkByName(name)
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		return nil
	}
	if err == nil {
		err = ignore(netlink.LinkDel(link), unix.ENODEV)
	}
	if err != nil {
		return fmt.Errorf("deleting link %s: %w", name, err)
	}
	return nil
}
