package egress

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"testing"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/network/policy"
)

// FuzzRules checks that any text yields a policy that fits a node, and decides as the rules say.
func FuzzRules(f *testing.F) {
	f.Add("203.0.113.7 198.51.100.1/24", "0.0.0.0/0", uint32(0xcb007107))
	f.Add("0.0.0.0/1", "::/0 192.0.2.1", uint32(0x0a000001))
	f.Add("", "::ffff:203.0.113.7", uint32(0xcb007107))
	f.Add("", "::ffff:203.0.113.0/120 fe80::1%eth0 example.com", uint32(0xcb007107))
	f.Fuzz(func(t *testing.T, allow, deny string, destination uint32) {
		addr := netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, destination)))
		r := Rules{Allow: strings.Fields(allow), Deny: strings.Fields(deny)}
		rules, err := r.Egress()
		if err != nil {
			return
		}
		names := func(entry string) bool {
			prefix, _ := netip.ParsePrefix(entry)
			single, _ := netip.ParseAddr(entry)
			return single.Unmap() == addr || prefix.Contains(addr) || prefix.Addr().Is4In6() && prefix.Contains(netip.AddrFrom16(addr.As16()))
		}
		private := slices.ContainsFunc(paddockv1.NotInternet, func(p netip.Prefix) bool { return p.Contains(addr) })
		want, got := !private && (slices.ContainsFunc(r.Allow, names) || !slices.ContainsFunc(r.Deny, names)), false
		for _, rule := range rules {
			if block := rule.To[0].IPBlock; block != nil {
				got = !covers(block.Except, addr)
				if len(block.Except) >= policy.MaxEntries {
					t.Errorf("%d exceptions", len(block.Except))
				}
			}
		}
		if got != want {
			t.Errorf("%s is allowed: got %t, want %t", addr, got, want)
		}
	})
}
