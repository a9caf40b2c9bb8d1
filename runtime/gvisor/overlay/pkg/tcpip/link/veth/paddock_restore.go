package veth

import "sync"

// delivery is held for reading while a packet is delivered, and for writing during a save.
var delivery sync.RWMutex

// PauseDelivery holds back the packets of every pair, which would change a stack while it is saved.
// Those that wait are not saved.
func PauseDelivery() { delivery.Lock() }

// ResumeDelivery undoes PauseDelivery.
func ResumeDelivery() { delivery.Unlock() }

func (p vethPacket) deliver() {
	delivery.RLock()
	defer delivery.RUnlock()
	p.e.InjectInbound(p.protocol, p.pkt)
}

// Restore starts a loaded pair. Either end may be asked, or both.
func (e *Endpoint) Restore() {
	e.veth.mu.Lock()
	defer e.veth.mu.Unlock()
	if e.veth.backlogQueue != nil || e.veth.closed {
		return
	}
	backlog := make(chan vethPacket, DefaultBacklogSize)
	e.veth.backlogQueue = backlog
	go func() {
		for p := range backlog {
			p.deliver()
			p.pkt.DecRef()
		}
	}()
}
