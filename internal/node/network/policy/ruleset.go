// Package policy compiles NetworkPolicies, Namespaces and Pods to a packet filter, and changes to
// them to changes to that filter. It does no I/O.
//
// Each rule of a NetworkPolicy becomes a grant: a chain that accepts the rule's peers and ports,
// and a set of the local Pods that hold it. The defaults are grants too, so a connection that no
// grant accepts is denied. Chains and sets are named by their content: equal rules of any number of
// policies share one chain, and a rule that applies to no local Pod costs nothing.
package policy

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	"go4.org/netipx"
)

// Direction is a side of a connection. Its value names the chain that judges that side: the chain
// accepts a new connection, or returns to have it denied.
type Direction string

// The two directions.
const (
	Egress  Direction = "egress"
	Ingress Direction = "ingress"
)

const (
	// HostSet names the set of the host's own addresses, which the caller keeps.
	HostSet = "host"

	// Prefix starts the name of every other set, and of every chain but the two directions.
	Prefix = "np-"
)

// SetKind says what a set holds.
type SetKind int

// The kinds of set.
const (
	Addresses SetKind = iota // elements with an address
	Endpoints                // elements with an address and a port
	Ranges                   // fixed ranges of addresses
)

// Set declares a named set.
type Set struct {
	Name   string
	Kind   SetKind
	Ranges []netipx.IPRange
}

// Element is a member of a set. Port is zero in a set of Addresses.
type Element struct {
	Set  string
	Addr netip.Addr
	Port uint16
}

// Ports matches a packet's protocol and destination port. A zero field matches everything.
type Ports struct {
	Protocol    uint8
	First, Last uint16
	Set         string // of Endpoints, for a named port
}

// Verdict is what happens to a packet that a rule matches.
type Verdict int

// The verdicts.
const (
	Accept Verdict = iota
	Return
	Jump
)

// Rule gives a verdict on the packets that it matches. An empty set name matches everything.
type Rule struct {
	Source, Destination string
	Ports               Ports
	Verdict             Verdict
	Target              string // of a Jump
}

// Chain is a named list of rules.
type Chain struct {
	Name  string
	Rules []Rule
}

// Change is one atomic step of the filter, to be made in the order of its fields.
type Change struct {
	AddSets        []Set
	WriteChains    []Chain // each is created, or has its rules replaced
	RemoveElements []Element
	AddElements    []Element
	RemoveChains   []Chain
	RemoveSets     []Set
}

// nameOf names a chain or set by its content. Tenants choose that content, so the hash must resist
// collisions.
func nameOf(kind string, content ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%v", content))
	return fmt.Sprintf("%s%s-%x", Prefix, kind, sum[:16])
}
