package policy

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// filter holds the chains, sets and elements that some Pod needs, and what has changed among them.
type filter struct {
	chains   ledger[string, Chain]
	sets     ledger[string, Set]
	elements ledger[Element, Element]
	rosters  map[string]*roster         // by set
	entries  map[string]map[string]Rule // by bucket, then grant
	stale    map[string]bool            // buckets to write again
}

// roster is a group in use, with what each Pod adds to it.
type roster struct {
	group
	members map[types.UID][]Element
}

func newFilter() filter {
	return filter{
		chains:   newLedger[string, Chain](),
		sets:     newLedger[string, Set](),
		elements: newLedger[Element, Element](),
		rosters:  map[string]*roster{},
		entries:  map[string]map[string]Rule{},
		stale:    map[string]bool{},
	}
}

// Whole returns the Change that builds the filter from nothing.
func (f *filter) Whole() Change {
	f.chains.rewind()
	f.sets.rewind()
	f.elements.rewind()
	var roots []Chain
	for _, d := range []Direction{Egress, Ingress} {
		root := Chain{Name: string(d)}
		for i := range uint32(buckets) {
			f.stale[bucketName(d, i)] = true
			root.Rules = append(root.Rules, Rule{Verdict: Jump, Target: bucketName(d, i)})
		}
		roots = append(roots, root)
	}
	c := f.Next()
	c.WriteChains = append(c.WriteChains, roots...)
	return c
}

// Next returns the Change since the last call of Whole or Next.
func (f *filter) Next() Change {
	var c Change
	c.AddSets, c.RemoveSets = f.sets.drain()
	c.WriteChains, c.RemoveChains = f.chains.drain()
	c.AddElements, c.RemoveElements = f.elements.drain()
	for bucket := range f.stale {
		c.WriteChains = append(c.WriteChains, Chain{Name: bucket, Rules: slices.Collect(maps.Values(f.entries[bucket]))})
	}
	clear(f.stale)
	return c
}

// give lets addr hold grants. It returns the rosters that are new, for the caller to fill.
func (f *filter) give(addr netip.Addr, grants []*grant) []*roster {
	var opened []*roster
	for _, g := range grants {
		holder := Element{Set: g.Name, Addr: addr}
		f.elements.hold(holder, holder)
		if !f.chains.hold(g.Name, g.Chain) {
			continue
		}
		if f.entries[g.bucket] == nil {
			f.entries[g.bucket] = map[string]Rule{}
		}
		f.entries[g.bucket][g.Name] = g.entry
		f.stale[g.bucket] = true
		for _, set := range g.sets {
			f.sets.hold(set.Name, set)
		}
		for _, group := range g.groups {
			if f.sets.hold(group.Name, group.Set) {
				f.rosters[group.Name] = &roster{group: group, members: map[types.UID][]Element{}}
				opened = append(opened, f.rosters[group.Name])
			}
		}
	}
	return opened
}

// revoke undoes give.
func (f *filter) revoke(addr netip.Addr, grants []*grant) {
	for _, g := range grants {
		f.elements.release(Element{Set: g.Name, Addr: addr})
		if !f.chains.release(g.Name) {
			continue
		}
		delete(f.entries[g.bucket], g.Name)
		f.stale[g.bucket] = true
		for _, set := range g.sets {
			f.sets.release(set.Name)
		}
		for _, group := range g.groups {
			if f.sets.release(group.Name) {
				r := f.rosters[group.Name]
				for uid := range r.members {
					f.enrol(r, uid, nil)
				}
				delete(f.rosters, group.Name)
			}
		}
	}
}

// enrol replaces what one Pod adds to a roster.
func (f *filter) enrol(r *roster, uid types.UID, elements []Element) {
	for _, e := range elements {
		f.elements.hold(e, e)
	}
	for _, e := range r.members[uid] {
		f.elements.release(e)
	}
	if len(elements) == 0 {
		delete(r.members, uid)
	} else {
		r.members[uid] = elements
	}
}
