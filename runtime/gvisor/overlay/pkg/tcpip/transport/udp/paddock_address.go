package udp

import "gvisor.dev/gvisor/pkg/tcpip/stack"

// ChangeAddress is called by stack.Stack.ChangeAddress, while nothing else uses the endpoint.
func (e *endpoint) ChangeAddress(c stack.AddressChange) {
	e.net.ChangeAddress(c)
	// The answer to a datagram that the sandbox sent to itself must not go to the old address.
	for p := e.rcvList.Front(); p != nil; p = p.Next() {
		c.Apply(&p.senderAddress.Addr, &p.destinationAddress.Addr, &p.packetInfo.LocalAddr, &p.packetInfo.DestinationAddr)
	}
}
