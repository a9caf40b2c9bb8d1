package policy

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// filter holds the chains, sets and elements that some Pod needs, and what has changed among them.
type filter struct {
	chains   refCounts[string, Chain]
	sets     refCounts[string, Set]
	elements refCounts[Element, Element]
	peerSets map[string]*peerSet        // by set
	entries  map[string]map[string]Rule // by bucket, then grant
	stale    map[string]bool            // buckets to write again
}

// peerSet is a group in use, with what each Pod adds to it.
type peerSet struct {
	group
	members map[types.UID][]Element
}

func newFilter() filter {
	return filter{
		chains:   newRefCounts[string, Chain](),
		sets:     newRefCounts[string, Set](),
		elements: newRefCounts[Element, Element](),
		peerSets: map[string]*peerSet{},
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

// give lets addr hold grants. It returns the peerSets that are new, for the caller to fill.
func (f *filter) give(addr netip.Addr, grants []*grant) []*peerSet {
	var opened []*peerSet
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
				f.peerSets[group.Name] = &peerSet{group: group, members: map[types.UID][]Element{}}
				opened = append(opened, f.peerSets[group.Name])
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
				r := f.peerSets[group.Name]
				for uid := range r.members {
					f.setMembers(r, uid, nil)
				}
				delete(f.peerSets, group.Name)
			}
		}
	}
}

// setMembers replaces what one Pod adds to a peerSet.
func (f *filter) setMembers(r *peerSet, uid types.UID, elements []Element) {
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

// refCounts counts the holders of each value, and remembers which values came and went.
type refCounts[K comparable, V any] struct {
	entries map[K]*entry[V]
	touched map[K]struct{}
}

type entry[V any] struct {
	value    V
	holders  int
	reported bool
}

func newRefCounts[K comparable, V any]() refCounts[K, V] {
	return refCounts[K, V]{entries: map[K]*entry[V]{}, touched: map[K]struct{}{}}
}

// hold reports whether the caller is the first holder.
func (l *refCounts[K, V]) hold(key K, value V) bool {
	e := l.entries[key]
	if e == nil {
		e = &entry[V]{value: value}
		l.entries[key] = e
	}
	e.holders++
	l.touched[key] = struct{}{}
	return e.holders == 1
}

// release reports whether the caller was the last holder.
func (l *refCounts[K, V]) release(key K) bool {
	e := l.entries[key]
	e.holders--
	l.touched[key] = struct{}{}
	return e.holders == 0
}

// drain returns the net change since the last drain.
func (l *refCounts[K, V]) drain() (added, removed []V) {
	for key := range l.touched {
		e := l.entries[key]
		switch held := e.holders > 0; {
		case held && !e.reported:
			e.reported = true
			added = append(added, e.value)
		case !held:
			delete(l.entries, key)
			if e.reported {
				removed = append(removed, e.value)
			}
		}
	}
	l.touched = map[K]struct{}{} // A cleared map would keep its size, and the cost of a walk.
	return added, removed
}

// rewind makes the next drain report the change since the refCounts was empty.
func (l *refCounts[K, V]) rewind() {
	for key, e := range l.entries {
		e.reported = false
		l.touched[key] = struct{}{}
	}
}
