package policy

import (
	"net/netip"
	"slices"
	"testing"

	"go4.org/netipx"
)

// kernel interprets Changes, and is as strict as nftables about what must exist.
type kernel struct {
	chains   map[string][]Rule
	sets     map[string]Set
	elements map[Element]bool
}

type packet struct {
	from, to netip.Addr
	protocol uint8
	port     uint16
}

func newKernel(host ...netip.Addr) *kernel {
	k := &kernel{chains: map[string][]Rule{}, sets: map[string]Set{HostSet: {}}, elements: map[Element]bool{}}
	for _, addr := range host {
		k.elements[Element{Set: HostSet, Addr: addr}] = true
	}
	return k
}

func (k *kernel) apply(t *testing.T, c Change) {
	t.Helper()
	require := func(ok bool, fault string, what any) {
		t.Helper()
		if !ok {
			t.Fatalf("%s: %v", fault, what)
		}
	}
	hasSet := func(name string) bool { _, ok := k.sets[name]; return ok }
	hasChain := func(name string) bool { _, ok := k.chains[name]; return ok }

	for _, set := range c.AddSets {
		require(!hasSet(set.Name), "set added twice", set)
		k.sets[set.Name] = set
	}
	for _, chain := range c.WriteChains {
		k.chains[chain.Name] = chain.Rules
	}
	for _, e := range c.RemoveElements {
		require(k.elements[e], "missing element removed", e)
		delete(k.elements, e)
	}
	for _, e := range c.AddElements {
		require(!k.elements[e], "element added twice", e)
		k.elements[e] = true
	}
	for _, chain := range c.RemoveChains {
		require(hasChain(chain.Name), "missing chain removed", chain)
		delete(k.chains, chain.Name)
	}
	for _, set := range c.RemoveSets {
		require(hasSet(set.Name), "missing set removed", set)
		delete(k.sets, set.Name)
	}
	for e := range k.elements {
		require(hasSet(e.Set), "element without a set", e)
	}
	for _, rules := range k.chains {
		for _, r := range rules {
			require(r.Verdict != Jump || hasChain(r.Target), "jump to a missing chain", r)
			for _, set := range []string{r.Source, r.Destination, r.Ports.Set} {
				require(set == "" || hasSet(set), "rule with a missing set", r)
			}
		}
	}
}

func (k *kernel) accepts(chain string, p packet) bool {
	for _, r := range k.chains[chain] {
		matches := k.holds(r.Source, p.from, 0) && k.holds(r.Destination, p.to, 0) && k.holds(r.Ports.Set, p.to, p.port) &&
			(r.Ports.Protocol == 0 || r.Ports.Protocol == p.protocol) &&
			(r.Ports.Last == 0 || r.Ports.First <= p.port && p.port <= r.Ports.Last)
		switch {
		case !matches:
		case r.Verdict == Return:
			return false
		case r.Verdict == Accept || k.accepts(r.Target, p):
			return true
		}
	}
	return false
}

func (k *kernel) holds(set string, addr netip.Addr, port uint16) bool {
	return set == "" || k.elements[Element{set, addr, port}] ||
		slices.ContainsFunc(k.sets[set].Ranges, func(r netipx.IPRange) bool { return r.Contains(addr) })
}
