package local

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"
)

var prefix = netip.MustParsePrefix

func TestChosenRangesAreFree(t *testing.T) {
	inPool := rapid.Custom(func(t *rapid.T) netip.Prefix {
		addr := offset(addressPool.Addr(), rapid.Uint32Range(0, 1<<23-1).Draw(t, "offset"))
		return netip.PrefixFrom(addr, rapid.IntRange(14, 32).Draw(t, "bits")).Masked()
	})
	rapid.Check(t, func(t *rapid.T) {
		routes := rapid.SliceOfN(inPool, 0, 30).Draw(t, "routes")
		seed := rapid.String().Draw(t, "seed")
		// What another data directory would see, had it chosen from the same seed before.
		earlier, err := chooseRanges(seed, ranges{}, routes)
		if err != nil {
			t.Fatal(err)
		}
		got, err := chooseRanges(seed, ranges{}, append(routes, earlier.Pods, prefix("0.0.0.0/0"), prefix("0.0.0.0/1")))
		if err != nil {
			t.Fatal(err)
		}
		if err := got.validate(); err != nil {
			t.Fatal(err)
		}
		for _, chosen := range []netip.Prefix{got.Pods, got.Services} {
			if chosen.Bits() != 20 || !addressPool.Contains(chosen.Addr()) {
				t.Fatalf("chose %s, want a /20 of %s", chosen, addressPool)
			}
			for _, taken := range append(routes, earlier.Pods, earlier.Services) {
				if chosen.Overlaps(taken) {
					t.Fatalf("chose %s, which overlaps %s", chosen, taken)
				}
			}
		}
	})
}

func TestAskedRanges(t *testing.T) {
	everything := []netip.Prefix{prefix("10.0.0.0/8")}
	if got, err := chooseRanges("/a", ranges{}, everything); err == nil {
		t.Errorf("chose %v with no addresses free", got)
	}
	asked := ranges{prefix("172.20.0.0/20"), prefix("172.21.0.0/20")}
	if got, err := chooseRanges("/a", asked, everything); err != nil || got != asked {
		t.Errorf("got %v, %v, want %v", got, err, asked)
	}

	usual, _ := chooseRanges("/a", ranges{}, nil)
	got, err := chooseRanges("/a", ranges{Pods: usual.Services}, nil)
	if err != nil || got.Pods != usual.Services || got.validate() != nil {
		t.Errorf("with Pods in %s, got %v, %v", usual.Services, got, err)
	}
}

func TestValidateRanges(t *testing.T) {
	for name, tc := range map[string]struct {
		ranges
		valid bool
	}{
		"unset":     {ranges{}, true},
		"apart":     {ranges{prefix("10.1.0.0/16"), prefix("10.2.0.0/24")}, true},
		"overlap":   {ranges{prefix("10.1.0.0/16"), prefix("10.1.2.0/24")}, false},
		"host bits": {ranges{Pods: prefix("10.1.0.1/16")}, false},
		"wide":      {ranges{Pods: prefix("10.0.0.0/15")}, false},
		"narrow":    {ranges{Services: prefix("10.0.0.0/25")}, false},
		"IPv6":      {ranges{Services: prefix("fd00::/20")}, false},
	} {
		if err := tc.validate(); (err == nil) != tc.valid {
			t.Errorf("%s: validate() = %v, want valid = %v", name, err, tc.valid)
		}
	}
}
