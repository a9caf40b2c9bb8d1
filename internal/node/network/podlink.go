package network

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
)

const (
	podLinkPrefix = "pod"
	podInterface  = "eth0"

	// retiredGroup is the link group of the links that wait to be deleted.
	retiredGroup = 1
)

// podLink is the router's end of a Pod's veth. Its alias, "UID ADDRESS", is the only record of an
// attachment, so that the record cannot outlive the namespace.
type podLink struct {
	index int
	addr  netip.Addr
}

// createLink makes a namespace and joins it to the router, in place of any link that had addr. On
// failure the namespace ends, and takes the link with it.
func (n *Network) createLink(uid types.UID, addr netip.Addr) (ns *os.File, index int, err error) {
	err = inNewNamespace(func() error {
		if ns, err = os.Open(threadNamespace); err != nil {
			return err
		}
		if err := disableIPv6("default"); err != nil {
			return err
		}
		veth := newVeth(podLinkPrefix+rand.Text()[:12], podInterface, ns, n.router.mtu)
		veth.Flags = net.FlagUp
		if err := n.netlink.LinkAdd(veth); err != nil {
			return err
		}
		index = veth.Index
		return errors.Join(
			configurePod(addr, n.router.Gateway()),
			n.netlink.NeighSet(neighbour(veth, addr, innerMAC)),
			n.netlink.RouteReplace(routeOn(veth, addr)),
			n.netlink.LinkSetAlias(veth, fmt.Sprintf("%s %s", uid, addr)),
		)
	})
	if err != nil {
		ns.Close()
		return nil, 0, fmt.Errorf("making a network namespace: %w", err)
	}
	return ns, index, nil
}

// configurePod sets what runsc copies from the calling thread's namespace: the links that are up,
// their addresses and routes, and permanent neighbours.
func configurePod(addr, gateway netip.Addr) error {
	h, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer h.Close()
	link, err := h.LinkByName(podInterface)
	if err != nil {
		return err
	}
	return errors.Join(
		h.LinkSetUp(linkAt(loopbackIndex)),
		h.LinkSetUp(link),
		h.AddrAdd(link, linkAddr(addr)),
		h.NeighSet(neighbour(link, gateway, outerMAC)),
		h.RouteAdd(routeVia(link, anywhere, gateway)),
	)
}

// retire marks a link for the reaper, unless it has ended with its namespace or was never made.
func (n *Network) retire(index int) error {
	if index == 0 {
		return nil
	}
	if err := ignore(n.netlink.LinkSetGroup(linkAt(index), retiredGroup), unix.ENODEV); err != nil {
		return fmt.Errorf("retiring link %d: %w", index, err)
	}
	return nil
}

// findLinks returns the attachments that the router has, and retires those left half made.
func (n *Network) findLinks() (map[types.UID]podLink, error) {
	links, err := consistent(n.netlink.LinkList)
	if err != nil {
		return nil, fmt.Errorf("listing the router's links: %w", err)
	}
	found := map[types.UID]podLink{}
	for _, link := range links {
		attrs := link.Attrs()
		if !strings.HasPrefix(attrs.Name, podLinkPrefix) || attrs.Group == retiredGroup {
			continue
		}
		uid, ip, _ := strings.Cut(attrs.Alias, " ")
		if addr, err := netip.ParseAddr(ip); err == nil {
			found[types.UID(uid)] = podLink{index: attrs.Index, addr: addr}
		} else if err := n.retire(attrs.Index); err != nil {
			return nil, err
		}
	}
	return found, nil
}
