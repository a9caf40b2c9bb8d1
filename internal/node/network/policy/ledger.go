package policy

// ledger counts the holders of each value, and remembers which values came and went.
type ledger[K comparable, V any] struct {
	entries map[K]*entry[V]
	touched map[K]struct{}
}

type entry[V any] struct {
	value    V
	holders  int
	reported bool
}

func newLedger[K comparable, V any]() ledger[K, V] {
	return ledger[K, V]{entries: map[K]*entry[V]{}, touched: map[K]struct{}{}}
}

// hold reports whether the caller is the first holder.
func (l *ledger[K, V]) hold(key K, value V) bool {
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
func (l *ledger[K, V]) release(key K) bool {
	e := l.entries[key]
	e.holders--
	l.touched[key] = struct{}{}
	return e.holders == 0
}

// drain returns the net change since the last drain.
func (l *ledger[K, V]) drain() (added, removed []V) {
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

// rewind makes the next drain report the change since the ledger was empty.
func (l *ledger[K, V]) rewind() {
	for key, e := range l.entries {
		e.reported = false
		l.touched[key] = struct{}{}
	}
}
