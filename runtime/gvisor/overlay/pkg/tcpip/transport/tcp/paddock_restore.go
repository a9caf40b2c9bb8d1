package tcp

import (
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// ChangeAddress is called by stack.Stack.ChangeAddress, while nothing else uses the endpoint.
func (e *Endpoint) ChangeAddress(c stack.AddressChange) {
	c.ApplyToEndpoint(&e.TransportEndpointInfo)
	c.Apply(&e.boundAddr, &e.boundDest.Addr, &e.connectingAddress)
}

// PrepareRestore is called by stack.RestoreAll, before Restore.
//
// Loopback carries a connection to another link's address only while a route lends it that address.
// An accepted endpoint asks for a route by loopback, which would fail unless its client came first.
func (e *Endpoint) PrepareRestore() {
	state := EndpointState(e.origEndpointState)
	if (state.connected() || state == StateSynRecv) && e.stack.IsLoopbackNIC(e.boundNICID) &&
		!header.IsV6LinkLocalUnicastAddress(e.TransportEndpointInfo.ID.RemoteAddress) {
		e.boundNICID = 0
	}
}

// FinishRestore is called by stack.RestoreAll, before any segment is processed.
func (e *Endpoint) FinishRestore() {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch state := e.EndpointState(); {
	case state == StateListen:
		// A queued segment is saved without its addresses. Its sender repeats it, if it is still there.
		for s := e.segmentQueue.dequeue(); s != nil; s = e.segmentQueue.dequeue() {
			s.DecRef()
		}
	case state == StateTimeWait:
		// Sequence numbers start afresh, so it might turn away a new connection from the same port.
		e.timeWaitTimer.Reset(0)
	case state.connected():
		// Timers are not saved, and a segment that was on its way through a veth has to be sent again.
		e.snd.postXmit(false /* dataSent */, false /* shouldScheduleProbe */)
	}
}
