package agent

import (
	"net"
	"testing"
)

func TestFromOutside(t *testing.T) {
	for _, tc := range []struct {
		peer, local string
		want        bool
	}{
		{"10.0.0.1", "10.0.0.2", true},
		{"fd00::1", "fd00::2", true},
		{"10.0.0.2", "10.0.0.2", false},
		{"::ffff:10.0.0.2", "10.0.0.2", false},
		{"127.0.0.9", "10.0.0.2", false},
		{"10.0.0.2", "127.0.0.1", false},
		{"::1", "fd00::2", false},
		{"", "10.0.0.2", false},
	} {
		if got := fromOutside(addrOf(&net.TCPAddr{IP: net.ParseIP(tc.peer)}), addrOf(&net.TCPAddr{IP: net.ParseIP(tc.local)})); got != tc.want {
			t.Errorf("from %q to %q: got %v, want %v", tc.peer, tc.local, got, tc.want)
		}
	}
}
