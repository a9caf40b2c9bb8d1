package local

import (
	"net/netip"
	"testing"
)

func TestParseListen(t *testing.T) {
	for value, want := range map[string]string{
		"127.0.0.1:7070": "127.0.0.1:7070", "localhost:80": "127.0.0.1:80", "[::1]:0": "[::1]:0",
		"0.0.0.0:7070": "", ":7070": "", "192.0.2.1:7070": "", "7070": "", "127.0.0.1:65535": "", "example.test:1": "",
	} {
		got, err := parseListen(value, false)
		if (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("parseListen(%q) = %v, %v, want %q", value, got, err, want)
		}
	}
}

func TestBehindAProxyThisHostDialsLoopback(t *testing.T) {
	listen, err := parseListen("0.0.0.0:0", true)
	if err != nil {
		t.Fatal(err)
	}
	a, err := chooseAddresses(listen)
	if err != nil || !a.listen.Addr().IsUnspecified() || a.server != netip.AddrPortFrom(loopback, a.listen.Port()) || a.serverTLS.Addr() != loopback {
		t.Errorf("got %+v, %v", a, err)
	}
}

func TestPortZeroPicksDistinctPorts(t *testing.T) {
	a, err := chooseAddresses(netip.AddrPortFrom(loopback, 0))
	if err != nil {
		t.Fatal(err)
	}
	seen := map[uint16]bool{0: true}
	for _, address := range []netip.AddrPort{a.server, a.serverTLS, a.api, a.node} {
		if address.Addr() != loopback || seen[address.Port()] {
			t.Errorf("chose %v", a)
		}
		seen[address.Port()] = true
	}
}
