// Package egress turns E2B's network rules into NetworkPolicies.
//
// A policy is named after its rules, and selects a label of the Pod template. So forks and snapshots
// keep their source's rules, and a change to one sandbox's touches no other.
package egress

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/server/e2b/api"
)

// maxEntries keeps a policy within a node's limit, since each entry may take 32 exceptions.
const maxEntries = 100

var (
	everywhere = netip.MustParsePrefix("0.0.0.0/0")
	// e2bResolver is what E2B's users allow in order to look up names while all else is denied.
	e2bResolver = netip.MustParseAddr("8.8.8.8")
)

// Rules says where a sandbox may connect to. The zero value allows the internet, and no rule
// allows more.
type Rules struct {
	// Allow wins over Deny. Each entry is an address or a CIDR.
	Allow []string `json:"allowOut,omitempty"`
	Deny  []string `json:"denyOut,omitempty"`
	// Internet, if false, denies everything.
	Internet *bool `json:"allowInternetAccess,omitempty"`
}

// Open reports whether the rules say nothing that the zero value does not.
func (r Rules) Open() bool { return len(r.Allow)+len(r.Deny) == 0 && !r.offline() }

func (r Rules) offline() bool { return r.Internet != nil && !*r.Internet }

// Egress returns the rules of a NetworkPolicy.
func (r Rules) Egress() ([]networkingv1.NetworkPolicyEgressRule, error) {
	if len(r.Allow)+len(r.Deny) > maxEntries {
		return nil, api.Errorf(http.StatusBadRequest, "allowOut and denyOut may have %d entries in all", maxEntries)
	}
	allow, err := parse("allowOut", r.Allow)
	if err != nil {
		return nil, err
	}
	deny, err := parse("denyOut", r.Deny)
	if err != nil {
		return nil, err
	}
	private := setOf(paddockv1.NotInternet, nil)
	for _, prefix := range allow {
		if !prefix.Addr().Is4() || private.ContainsPrefix(prefix) {
			return nil, api.Errorf(http.StatusBadRequest, "allowOut: %s is not a public IPv4 address, and only a NetworkPolicy opens others", prefix)
		}
	}
	if r.offline() {
		deny = append(deny, everywhere)
	}
	deny = slices.DeleteFunc(deny, func(prefix netip.Prefix) bool { return !prefix.Addr().Is4() }) // Pods have no IPv6.
	closed := setOf(slices.Concat(setOf(deny, allow).Prefixes(), paddockv1.NotInternet), nil)

	var rules []networkingv1.NetworkPolicyEgressRule
	// Queries can carry data out, so to deny everything is to deny them too.
	if !setOf(deny, nil).ContainsPrefix(everywhere) || !closed.Contains(e2bResolver) {
		rules = append(rules, confinement.ClusterDNS())
	}
	if !closed.ContainsPrefix(everywhere) {
		// Always by exceptions: a block of one address would open the host, if the address were the host's.
		rules = append(rules, confinement.AllExcept(closed.Prefixes()))
	}
	return rules, nil
}

func parse(field string, entries []string) ([]netip.Prefix, error) {
	prefixes := make([]netip.Prefix, len(entries))
	for i, entry := range entries {
		text := entry
		if addr, err := netip.ParseAddr(entry); err == nil {
			text = fmt.Sprintf("%s/%d", addr, addr.BitLen())
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, api.Errorf(http.StatusBadRequest, "%s: %.100q is not an address or a CIDR, and Paddock does not support rules by domain", field, entry)
		}
		if prefix.Addr().Is4In6() { // As IPv6 it would deny nothing.
			return nil, api.Errorf(http.StatusBadRequest, "%s: write %s as an IPv4 address or CIDR", field, prefix)
		}
		prefixes[i] = prefix.Masked()
	}
	return prefixes, nil
}

func setOf(with, without []netip.Prefix) *netipx.IPSet {
	var builder netipx.IPSetBuilder
	for _, prefix := range with {
		builder.AddPrefix(prefix)
	}
	for _, prefix := range without {
		builder.RemovePrefix(prefix)
	}
	set, _ := builder.IPSet() // It fails only for a prefix that is not valid.
	return set
}
