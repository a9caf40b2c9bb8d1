package network

import "gvisor.dev/gvisor/pkg/tcpip/stack"

// ChangeAddress moves a loaded endpoint to the sandbox's new address, before Resume.
func (e *Endpoint) ChangeAddress(c stack.AddressChange) {
	c.ApplyToEndpoint(&e.info)
	c.Apply(&e.multicastAddr)
}
