package stack

import (
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/tcpip"
)

// PreserveNICs makes a save include every NIC that was made inside the sandbox, as it already does
// tun devices. The host's links are made anew by a restore.
func (s *Stack) PreserveNICs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, nic := range s.nics {
		if _, fromHost := host.links[id]; !fromHost || s != host.stack {
			s.preservedNICs[id] = nic
		}
	}
	if s == host.stack {
		dropHostInput.Store(len(s.preservedNICs) > 0)
	}
}

// dropHostInput is set during a save if a packet from the host could be forwarded to a NIC that is
// being saved, and so change it under the encoder.
var dropHostInput atomic.Bool

// ResumeHostInput ends what PreserveNICs began.
func ResumeHostInput() { dropHostInput.Store(false) }

func (n *nic) dropsInput() bool { return dropHostInput.Load() && n.kind == "" && !n.IsLoopback() }

// TakeResumableEndpoints empties the list of a loaded stack, which has nothing to resume.
func (s *Stack) TakeResumableEndpoints() []ResumableEndpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := s.resumableEndpoints
	s.resumableEndpoints = nil
	return saved
}

// PrepareNestedRestore does for the loaded stack of a nested namespace what the loader does for the
// root's, before RestoreAll.
func (s *Stack) PrepareNestedRestore(tables *IPTables) {
	s.ResetConfig()
	s.SetIPTables(tables)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, nic := range s.preservedNICs {
		if nic.IsLoopback() {
			s.loopbackNIC = nic
		}
	}
}

// IsLoopbackNIC reports whether id names the stack's loopback.
func (s *Stack) IsLoopbackNIC(id tcpip.NICID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.loopbackNIC != nil && s.loopbackNIC.id == id
}

// restoreHooks is an endpoint with work to do before its Restore, and after that of all endpoints.
type restoreHooks interface {
	PrepareRestore()
	FinishRestore()
}

// RestoreAll restores every loaded stack. They cannot take turns, because a TCP listener waits for
// the connections of all stacks.
func RestoreAll(stacks []*Stack) {
	var endpoints []restoreHooks
	for _, s := range stacks {
		for _, e := range s.restoredEndpoints {
			if e, ok := e.(restoreHooks); ok {
				e.PrepareRestore()
				endpoints = append(endpoints, e)
			}
		}
		s.restoreNICsAndEndpoints()
	}
	tcpip.AsyncLoading.Wait()
	for _, e := range endpoints {
		e.FinishRestore()
	}
	for _, s := range stacks {
		s.restoreProtocols()
	}
}

// Restore restores a stack that was the only one saved.
func (s *Stack) Restore() { RestoreAll([]*Stack{s}) }
