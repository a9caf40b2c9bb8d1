package network

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/testenv"
)

func setup(t *testing.T, cfg Config) place {
	t.Helper()
	r, err := Setup(t.Context(), cfg)
	must(t, err)
	must(t, r.Close())
	return openPlace(t, cfg.pin(), r.Gateway())
}

func TestTeardownLeavesTheHostAsFound(t *testing.T) {
	for name, prepare := range map[string]string{
		"plain":  "true",
		"Docker": "echo 1 >/proc/sys/net/ipv4/ip_forward; iptables -P FORWARD DROP",
	} {
		t.Run(name, func(t *testing.T) {
			host, lan := newLAN(t)
			lan.serve(t, 80)
			host.sh(t, prepare)
			t.Cleanup(func() { host.sh(t, "nft flush ruleset") })
			describe := func() string {
				return host.sh(t, `ip -o link | cut -d: -f2; ip -4 route show table all | sed 's/linkdown //'; ip rule
					nft -s list ruleset; cat /proc/self/mounts; grep -r . /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/ip_forward`)
			}
			before := describe()

			first, second := newConfig(t, 0), newConfig(t, 1)
			setup(t, first)
			router := setup(t, second)
			both := describe()
			setup(t, second)
			if diff := cmp.Diff(both, describe()); diff != "" {
				t.Errorf("Setup is not idempotent:\n%s", diff)
			}
			must(t, Teardown(t.Context(), Config{Dir: first.Dir}))
			must(t, check(probe{router, "tcp4", lan.at(80), true}))

			// The mount is lost while something keeps the old router alive.
			must(t, unix.Unmount(second.pin(), unix.MNT_DETACH))
			must(t, check(probe{setup(t, second), "tcp4", lan.at(80), true}))

			must(t, Teardown(t.Context(), second))
			if diff := cmp.Diff(before, describe()); diff != "" {
				t.Errorf("the host changed:\n%s", diff)
			}
		})
	}
}

func TestTheHostRoutesForNobodyElse(t *testing.T) {
	host, lan := newLAN(t)
	setup(t, newConfig(t, 0))
	// The packet would go back out to the neighbour, which is the host's default route.
	host.sh(t, `nft 'table ip count { chain after { type filter hook forward priority 100; counter; }; chain before { type filter hook forward priority -100; counter; }; }'`)
	defer host.sh(t, "nft delete table ip count")
	conn, err := lan.dial("udp4", netip.MustParseAddrPort("10.9.9.9:80"))
	must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("?"))
	must(t, err)
	testenv.Eventually(t, func() error { return lacks(host.sh(t, "nft list chain ip count before"), "packets 1 ") })
	must(t, lacks(host.sh(t, "nft list chain ip count after"), "packets 0 "))
}

func TestCIDRsInUse(t *testing.T) {
	newLAN(t)
	running := newConfig(t, 0)
	setup(t, running)
	for name, change := range map[string]func(*Config){
		"by another Paddock":     func(c *Config) { c.PodCIDR = running.PodCIDR },
		"by the host's network":  func(c *Config) { c.ServiceCIDR = netip.MustParsePrefix("192.168.0.0/16") },
		"by this, before change": func(c *Config) { c.Dir = running.Dir },
	} {
		cfg := newConfig(t, 1)
		change(&cfg)
		if _, err := Setup(t.Context(), cfg); !errors.Is(err, ErrCIDRInUse) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadConfig(t *testing.T) {
	for cause, change := range map[string]func(*Config){
		"no directory": func(c *Config) { c.Dir = "" },
		"fd00::/8":     func(c *Config) { c.PodCIDR = netip.MustParsePrefix("fd00::/8") },
		"/29":          func(c *Config) { c.PodCIDR = netip.MustParsePrefix("10.200.0.0/30") },
		"10.200.0.1":   func(c *Config) { c.PodCIDR = netip.MustParsePrefix("10.200.0.1/24") },
		"Service CIDR": func(c *Config) { c.ServiceCIDR = netip.Prefix{} },
		"overlaps":     func(c *Config) { c.ServiceCIDR = c.PodCIDR },
	} {
		cfg := newConfig(t, 0)
		change(&cfg)
		must(t, lacks(fmt.Sprint(cfg.validate()), cause))
	}
}
