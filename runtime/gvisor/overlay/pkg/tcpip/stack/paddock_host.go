package stack

import (
	"context"
	"fmt"
	"slices"

	"gvisor.dev/gvisor/pkg/state"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

// host is the root stack as the host configured it, at the start or the last restore. It is written
// before any task runs.
var host struct {
	stack            *Stack
	links            map[tcpip.NICID]NICInfo
	routes           []tcpip.Route
	address, gateway tcpip.Address
}

// RecordHostConfig notes what the host has configured, to tell it from what the sandbox changes.
func (s *Stack) RecordHostConfig() {
	host.stack, host.links, host.routes = s, s.NICInfo(), s.unlinkedRoutes()
	for _, route := range host.routes {
		if route.Destination.Prefix() != 0 || route.Gateway.Len() != header.IPv4AddressSize {
			continue
		}
		if own, err := s.GetMainNICAddress(route.NIC, header.IPv4ProtocolNumber); err == nil {
			host.address, host.gateway = own.Address, route.Gateway
		}
	}
}

func (s *Stack) unlinkedRoutes() []tcpip.Route {
	routes := s.GetRouteTable()
	for i := range routes {
		routes[i].RouteEntry = tcpip.RouteEntry{}
	}
	return routes
}

// HostChanges is what a sandbox has changed in the configuration that the host gave it.
type HostChanges struct {
	address, gateway tcpip.Address
	added, removed   map[tcpip.NICID][]tcpip.ProtocolAddress

	// routes is the whole table, if routesChanged.
	routes        []tcpip.Route
	routesChanged bool
}

// SaveHostChanges fails if a link of the host's has changed in more than its addresses and routes.
func (s *Stack) SaveHostChanges() (*HostChanges, error) {
	c := &HostChanges{
		address: host.address, gateway: host.gateway,
		added: map[tcpip.NICID][]tcpip.ProtocolAddress{}, removed: map[tcpip.NICID][]tcpip.ProtocolAddress{},
	}
	if routes := s.unlinkedRoutes(); !slices.Equal(routes, host.routes) {
		c.routes, c.routesChanged = routes, true
	}
	links := s.NICInfo()
	for id, was := range host.links {
		is, exists := links[id]
		if change := linkChange(&was, &is, exists); change != "" {
			return nil, fmt.Errorf("the link %s %s, which a snapshot cannot hold", was.Name, change)
		}
		c.added[id] = without(is.ProtocolAddresses, was.ProtocolAddresses)
		c.removed[id] = without(was.ProtocolAddresses, is.ProtocolAddresses)
	}
	return c, nil
}

func linkChange(was, is *NICInfo, exists bool) string {
	switch {
	case !exists:
		return "has left the sandbox's own network namespace"
	case is.Name != was.Name:
		return "has been renamed"
	case is.LinkAddress != was.LinkAddress:
		return "has a different hardware address"
	case is.MTU != was.MTU:
		return fmt.Sprintf("has an MTU of %d instead of %d", is.MTU, was.MTU)
	case is.Flags.Up != was.Flags.Up:
		return "is down"
	case is.Primary != was.Primary:
		return "is a port of a bridge"
	}
	return ""
}

func without(all, some []tcpip.ProtocolAddress) []tcpip.ProtocolAddress {
	return slices.DeleteFunc(slices.Clone(all), func(a tcpip.ProtocolAddress) bool { return slices.Contains(some, a) })
}

// AddressChange leads from the sandbox's address at the save to its present one.
func (c *HostChanges) AddressChange() AddressChange { return AddressChange{c.address, host.address} }

// RestoreHostChanges repeats the changes on the links that the host has just made.
func (s *Stack) RestoreHostChanges(c *HostChanges) error {
	own, gateway := c.AddressChange(), AddressChange{c.gateway, host.gateway}
	for id := range host.links {
		for _, address := range c.removed[id] {
			own.Apply(&address.AddressWithPrefix.Address)
			if err := s.RemoveAddress(id, address.AddressWithPrefix.Address); err != nil {
				return fmt.Errorf("removing the address %s: %s", address.AddressWithPrefix, err)
			}
		}
		for _, address := range c.added[id] {
			if err := s.AddProtocolAddress(id, address, AddressProperties{}); err != nil {
				return fmt.Errorf("adding the address %s: %s", address.AddressWithPrefix, err)
			}
		}
	}
	if !c.routesChanged {
		return nil
	}
	for i := range c.routes {
		route := &c.routes[i]
		own.Apply(&route.SourceHint)
		if _, fromHost := host.links[route.NIC]; !fromHost {
			continue
		}
		gateway.Apply(&route.Gateway)
		if to := route.Destination.ID(); route.Destination.Prefix() == to.BitLen() {
			own.Apply(&to)
			gateway.Apply(&to)
			route.Destination = to.WithPrefix().Subnet()
		}
	}
	s.preservedRoutes = nil // They are among c.routes, in their order.
	s.SetRouteTable(c.routes)
	return nil
}

// StateTypeName implements state.Type.
func (*HostChanges) StateTypeName() string { return "pkg/tcpip/stack.HostChanges" }

// StateFields implements state.Type.
func (*HostChanges) StateFields() []string {
	return []string{"address", "gateway", "added", "removed", "routes", "routesChanged"}
}

func (c *HostChanges) fields() []any {
	return []any{&c.address, &c.gateway, &c.added, &c.removed, &c.routes, &c.routesChanged}
}

// StateSave implements state.SaverLoader.
func (c *HostChanges) StateSave(sink state.Sink) {
	for slot, field := range c.fields() {
		sink.Save(slot, field)
	}
}

// StateLoad implements state.SaverLoader.
func (c *HostChanges) StateLoad(_ context.Context, source state.Source) {
	for slot, field := range c.fields() {
		source.Load(slot, field)
	}
}

func init() { state.Register((*HostChanges)(nil)) }
