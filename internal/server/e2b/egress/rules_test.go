package egress

import (
	"net/netip"
	"slices"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"pgregory.net/rapid"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func covers(cidrs []string, addr netip.Addr) bool {
	return slices.ContainsFunc(cidrs, func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(addr) })
}

func TestAllowBeatsDenyAndNeverOpensAPrivateAddress(t *testing.T) {
	// Few values for each byte, so that entries overlap with each other and with private ranges.
	address := rapid.Custom(func(t *rapid.T) netip.Addr {
		return netip.AddrFrom4([4]byte(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 10, 168, 169, 192, 203, 254}), 4, 4).Draw(t, "bytes")))
	})
	entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return netip.PrefixFrom(address.Draw(t, "address"), rapid.SampledFrom([]int{0, 1, 8, 16, 32}).Draw(t, "bits")).String()
	}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		r := Rules{Allow: entries.Draw(t, "allow"), Deny: entries.Draw(t, "deny"), Internet: rapid.Ptr(rapid.Bool(), true).Draw(t, "internet")}
		rules, err := r.Egress()
		if err != nil {
			t.Skip("an entry is wholly private")
		}
		for _, addr := range rapid.SliceOfN(address, 30, 30).Draw(t, "destinations") {
			private := slices.ContainsFunc(paddockv1.NotInternet, func(p netip.Prefix) bool { return p.Contains(addr) })
			want := !private && (covers(r.Allow, addr) || !r.offline() && !covers(r.Deny, addr))
			got := slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyEgressRule) bool {
				block := rule.To[0].IPBlock
				return block != nil && covers([]string{block.CIDR}, addr) && !covers(block.Except, addr)
			})
			if got != want {
				t.Fatalf("%s is allowed: got %t, want %t", addr, got, want)
			}
		}
	})
}

func TestEgress(t *testing.T) {
	all := []string{"0.0.0.0/0"}
	for name, test := range map[string]struct {
		Rules
		dns, refused bool
	}{
		"no rules":               {dns: true},
		"some denied":            {Rules: Rules{Deny: []string{"8.8.8.8", "::/0"}}, dns: true},
		"offline":                {Rules: Rules{Internet: new(false)}},
		"one allowed":            {Rules: Rules{Deny: all, Allow: []string{"203.0.113.1"}}},
		"E2B's resolver allowed": {Rules: Rules{Deny: all, Allow: []string{"8.8.8.8"}}, dns: true},
		"a domain":               {Rules: Rules{Allow: []string{"example.test"}}, refused: true},
		"link-local":             {Rules: Rules{Allow: []string{"169.254.0.0/16"}}, refused: true},
		"IPv6":                   {Rules: Rules{Allow: []string{"2001:db8::1"}}, refused: true},
		"too many":               {Rules: Rules{Deny: slices.Repeat(all, maxEntries+1)}, refused: true},
	} {
		rules, err := test.Egress()
		if dns := len(rules) > 0 && rules[0].To[0].IPBlock == nil; dns != test.dns || (err != nil) != test.refused {
			t.Errorf("%s: got %+v, %v", name, rules, err)
		}
	}
}
