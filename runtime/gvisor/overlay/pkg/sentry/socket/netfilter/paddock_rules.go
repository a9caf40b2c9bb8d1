package netfilter

import "gvisor.dev/gvisor/pkg/tcpip/stack"

// HasRules reports whether the tables do anything but accept every packet. Built-in chains that
// have been flushed do not count.
func HasRules(tables *stack.IPTables) bool {
	if tables == nil || !tables.Modified() {
		return false
	}
	for id := range stack.NumTables {
		for _, ipv6 := range []bool{false, true} {
			if hasRules(tables.GetTable(id, ipv6)) {
				return true
			}
		}
	}
	return false
}

// hasRules relies on a table's layout: one entry for each built-in chain's policy, and one at its end.
func hasRules(table stack.Table) bool {
	policies := 0
	for _, index := range table.Underflows {
		if index == stack.HookUnset {
			continue
		}
		if _, accepts := table.Rules[index].Target.(*acceptTarget); !accepts {
			return true
		}
		policies++
	}
	return len(table.Rules) > policies+1
}
