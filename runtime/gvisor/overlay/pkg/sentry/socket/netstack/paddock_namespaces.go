package netstack

import (
	"context"
	"errors"
	"slices"
	"sync"

	"gvisor.dev/gvisor/pkg/sentry/socket/netfilter"
	"gvisor.dev/gvisor/pkg/state"
	"gvisor.dev/gvisor/pkg/tcpip/link/veth"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// live holds the stack of every network namespace.
var live struct {
	mu     sync.Mutex
	stacks []*stack.Stack

	// destroying counts stacks that are still removing their links, and with them their veths' peers.
	destroying sync.WaitGroup
}

func addLiveStack(s *stack.Stack) {
	live.mu.Lock()
	defer live.mu.Unlock()
	live.stacks = append(live.stacks, s)
}

// removeLiveStack returns a function to call once the stack has been destroyed.
func removeLiveStack(s *stack.Stack) (destroyed func()) {
	live.mu.Lock()
	defer live.mu.Unlock()
	live.stacks = slices.DeleteFunc(live.stacks, func(other *stack.Stack) bool { return other == s })
	live.destroying.Add(1)
	return live.destroying.Done
}

// savedNetwork is what a save holds beyond gVisor's own structs. It gets there as one of the root
// stack's resumable endpoints, a list that is saved and that a resume empties.
type savedNetwork struct {
	stacks []*stack.Stack
	host   *stack.HostChanges
}

// PauseAll prepares the stacks of all namespaces for a save, or says why they cannot be saved and
// changes nothing. It is called on the root's stack, while tasks are stopped.
func (s *Stack) PauseAll() (resume func(), err error) {
	live.destroying.Wait()
	live.mu.Lock()
	saved := &savedNetwork{stacks: slices.Clone(live.stacks)}
	live.mu.Unlock()

	for _, st := range saved.stacks {
		if netfilter.HasRules(st.IPTables()) {
			return nil, errors.New("a network namespace has iptables rules, which a snapshot cannot hold")
		}
	}
	if saved.host, err = s.Stack.SaveHostChanges(); err != nil {
		return nil, err
	}

	s.Stack.RegisterResumableEndpoint(saved)
	veth.PauseDelivery()
	for _, st := range saved.stacks {
		st.PreserveNICs()
		st.Pause()
	}
	return func() {
		for _, st := range saved.stacks {
			st.Resume()
		}
		stack.ResumeHostInput()
		veth.ResumeDelivery()
	}, nil
}

// RestoreAll restores the stacks of all namespaces. It is called on the root's, once the host has
// configured that.
func (s *Stack) RestoreAll() error {
	var saved *savedNetwork
	for _, e := range s.Stack.TakeResumableEndpoints() {
		if found, ok := e.(*savedNetwork); ok {
			saved = found
		}
	}
	if saved == nil {
		return errors.New("the snapshot does not list its network namespaces")
	}
	if err := s.Stack.RestoreHostChanges(saved.host); err != nil {
		return err
	}
	change := saved.host.AddressChange()
	for _, st := range saved.stacks {
		if st != s.Stack {
			st.TakeResumableEndpoints()
			st.PrepareNestedRestore(netfilter.DefaultLinuxTables(st.Clock(), st.InsecureRNG()))
		}
		// A nested namespace may be connected to the sandbox's address, or use the same one for itself.
		if st == s.Stack || !st.HasPreservedAddress(change.From) {
			st.ChangeAddress(change)
		}
	}
	stack.RestoreAll(saved.stacks)
	for _, st := range saved.stacks {
		restoreVeths(st)
	}

	live.mu.Lock()
	defer live.mu.Unlock()
	live.stacks = saved.stacks
	return nil
}

func restoreVeths(s *stack.Stack) {
	type wrapper interface{ Child() stack.LinkEndpoint }
	for _, nic := range s.NICInfo() {
		link := s.GetLinkEndpointByName(nic.Name)
		for outer, ok := link.(wrapper); ok; outer, ok = link.(wrapper) {
			link = outer.Child()
		}
		if end, ok := link.(*veth.Endpoint); ok {
			end.Restore()
		}
	}
}

// Resume implements stack.ResumableEndpoint.
func (*savedNetwork) Resume() {}

// StateTypeName implements state.Type.
func (*savedNetwork) StateTypeName() string { return "pkg/sentry/socket/netstack.savedNetwork" }

// StateFields implements state.Type.
func (*savedNetwork) StateFields() []string { return []string{"stacks", "host"} }

// StateSave implements state.SaverLoader.
func (n *savedNetwork) StateSave(sink state.Sink) {
	sink.Save(0, &n.stacks)
	sink.Save(1, &n.host)
}

// StateLoad implements state.SaverLoader.
func (n *savedNetwork) StateLoad(_ context.Context, source state.Source) {
	source.Load(0, &n.stacks)
	source.Load(1, &n.host)
}

func init() { state.Register((*savedNetwork)(nil)) }
