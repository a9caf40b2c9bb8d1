package stack

import (
	"bytes"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

// AddressChange replaces one IPv4 address with another.
type AddressChange struct{ From, To tcpip.Address }

// Apply changes each address that is From, in its plain or its IPv4-mapped form.
func (c AddressChange) Apply(addresses ...*tcpip.Address) {
	if c.From.Len() == 0 || c.To.Len() == 0 {
		return
	}
	const prefix = header.IPv6AddressSize - header.IPv4AddressSize
	for _, address := range addresses {
		if *address == c.From {
			*address = c.To
		} else if mapped := *address; header.IsV4MappedAddress(mapped) && bytes.Equal(mapped.AsSlice()[prefix:], c.From.AsSlice()) {
			*address = tcpip.AddrFromSlice(append(mapped.AsSlice()[:prefix], c.To.AsSlice()...))
		}
	}
}

// ApplyToEndpoint changes both ends of an endpoint, and what it was bound to.
func (c AddressChange) ApplyToEndpoint(info *TransportEndpointInfo) {
	c.Apply(&info.ID.LocalAddress, &info.ID.RemoteAddress, &info.BindAddr)
}

// ChangeAddress moves the sockets of a loaded stack from the sandbox's old address to its new one,
// before RestoreAll. The old address is not kept, since it may now be another sandbox's.
func (s *Stack) ChangeAddress(c AddressChange) {
	if c.From == c.To {
		return
	}
	s.PortManager.ChangeAddresses(c.Apply)
	for _, protocol := range s.demux.protocol {
		changed := make(map[TransportEndpointID]*endpointsByNIC, len(protocol.endpoints))
		for id, endpoints := range protocol.endpoints {
			c.Apply(&id.LocalAddress, &id.RemoteAddress)
			changed[id] = endpoints
		}
		protocol.endpoints = changed
	}
	for _, e := range s.restoredEndpoints {
		if e, ok := e.(interface{ ChangeAddress(AddressChange) }); ok {
			e.ChangeAddress(c)
		}
	}
}

// HasPreservedAddress reports whether a NIC that was made inside the sandbox has the address.
func (s *Stack) HasPreservedAddress(address tcpip.Address) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, nic := range s.preservedNICs {
		for _, own := range nic.allPermanentAddresses() {
			if own.AddressWithPrefix.Address == address {
				return true
			}
		}
	}
	return false
}
