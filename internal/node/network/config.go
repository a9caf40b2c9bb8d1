// Package network gives each Pod of a node a network namespace, and enforces NetworkPolicy.
//
// Every Pod has a routed veth to the node's router, a namespace that outlives the daemon and holds
// the gateway address and the packet filter. One uplink joins the router to the host.
package network

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
)

const (
	// hostLinkPrefix starts the name of every Paddock's uplink on the host.
	hostLinkPrefix = "paddock"
	// routerUplink is the uplink's name in the router.
	routerUplink = "uplink"
)

// Config describes a node's network.
type Config struct {
	// Dir holds the router's namespace. Its path tells this network from others on the host.
	Dir string
	// PodCIDR gives its first address to the gateway, its second to the host and the rest to Pods.
	PodCIDR netip.Prefix
	// ServiceCIDR is routed from the host to the router.
	ServiceCIDR netip.Prefix
	// APIPort is the gateway's TCP port at which Pods may reach a relay to the API server.
	APIPort uint16
	// ClusterCIDR holds the Pod CIDRs of all nodes, for a node among others. Its host has a kube-proxy
	// of its own, so there is no ServiceCIDR.
	ClusterCIDR netip.Prefix
}

func (c Config) validate() error {
	switch {
	case c.Dir == "":
		return errors.New("the network has no directory")
	case !isIPv4Network(c.PodCIDR) || c.PodCIDR.Bits() > 29:
		return fmt.Errorf("the Pod CIDR %s is not an IPv4 network of /29 or larger", c.PodCIDR)
	case !isIPv4Network(c.ServiceCIDR) && !c.ClusterCIDR.IsValid():
		return fmt.Errorf("the Service CIDR %s is not an IPv4 network", c.ServiceCIDR)
	case c.PodCIDR.Overlaps(c.ServiceCIDR):
		return fmt.Errorf("the Pod CIDR %s overlaps the Service CIDR %s", c.PodCIDR, c.ServiceCIDR)
	}
	return nil
}

func isIPv4Network(p netip.Prefix) bool {
	return p.IsValid() && p.Addr().Is4() && p == p.Masked()
}

func (c Config) gateway() netip.Addr  { return c.PodCIDR.Addr().Next() }
func (c Config) hostAddr() netip.Addr { return c.gateway().Next() }
func (c Config) pin() string          { return filepath.Join(c.Dir, "router.netns") }

// hostName names the uplink and the nftables table on the host. Dir must be absolute.
func (c Config) hostName() string {
	sum := sha256.Sum256([]byte(c.Dir))
	return fmt.Sprintf("%s%x", hostLinkPrefix, sum[:4])
}
