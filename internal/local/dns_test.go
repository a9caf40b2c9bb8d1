package local

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestReachableResolvers(t *testing.T) {
	for name, tc := range map[string]struct {
		resolvConf string
		want       []string
	}{
		"empty":    {},
		"stub":     {resolvConf: "nameserver 127.0.0.53\noptions edns0\n"},
		"IPv6":     {resolvConf: "nameserver fe80::1%eth0\nnameserver 2001:db8::1\n"},
		"garbled":  {resolvConf: "nameserver\nnameserver }\nnameserver 0.0.0.0\n"},
		"mixed":    {"# nameserver 192.0.2.9\nnameserver 127.0.0.1\nnameserver\t192.0.2.1 # a\nnameserver 192.0.2.2", []string{"192.0.2.1", "192.0.2.2"}},
		"too many": {strings.Repeat("nameserver 192.0.2.1\n", 20), slices.Repeat([]string{"192.0.2.1"}, 15)},
	} {
		if got := reachableResolvers(tc.resolvConf); fmt.Sprint(got) != fmt.Sprint(tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
