package icmp

import "gvisor.dev/gvisor/pkg/tcpip/stack"

// ChangeAddress is called by stack.Stack.ChangeAddress, while nothing else uses the endpoint.
func (e *endpoint) ChangeAddress(c stack.AddressChange) { e.net.ChangeAddress(c) }
