package local

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// addresses are where this run listens on the host.
type addresses struct {
	// listen is what the server's plain port binds, and server is where this host dials it.
	listen    netip.AddrPort
	server    netip.AddrPort
	serverTLS netip.AddrPort
	api       netip.AddrPort
	node      netip.AddrPort
}

// parseListen reads the value of --listen.
func parseListen(value string, behindTLSProxy bool) (netip.AddrPort, error) {
	literal := value
	if port, ok := strings.CutPrefix(value, "localhost:"); ok {
		literal = net.JoinHostPort(loopback.String(), port)
	}
	listen, err := netip.ParseAddrPort(literal)
	switch {
	case err != nil:
		return listen, fmt.Errorf("--listen %q is not an address and port, such as 127.0.0.1:7070", value)
	case !listen.Addr().IsLoopback() && !behindTLSProxy:
		return listen, fmt.Errorf("--listen %s is not a loopback address, and its port has no TLS: add --behind-tls-proxy if a proxy provides it", value)
	case listen.Port() == math.MaxUint16:
		return listen, fmt.Errorf("--listen %s leaves no next port for TLS", value)
	}
	return listen, nil
}

// chooseAddresses checks that the server's ports are free, and finds free ones for the rest.
func chooseAddresses(listen netip.AddrPort) (addresses, error) {
	anyPort := netip.AddrPortFrom(loopback, 0)
	host := listen.Addr()
	if host.IsUnspecified() {
		host = loopback
	}
	a := addresses{listen: listen, serverTLS: netip.AddrPortFrom(host, 0), api: anyPort, node: anyPort}
	if listen.Port() != 0 {
		a.serverTLS = netip.AddrPortFrom(host, listen.Port()+1)
	}
	for _, address := range []*netip.AddrPort{&a.listen, &a.serverTLS, &a.api, &a.node} {
		var listener *net.TCPListener
		err := retryWhileBusy(syscall.EADDRINUSE, func() (err error) {
			listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(*address))
			return err
		})
		if err != nil {
			return a, fmt.Errorf("%w; Paddock needs the port of --listen and the next one", err)
		}
		defer listener.Close() // Held until all are chosen, so that they differ.
		*address = netip.AddrPortFrom(address.Addr(), uint16(listener.Addr().(*net.TCPAddr).Port))
	}
	a.server = netip.AddrPortFrom(host, a.listen.Port())
	return a, nil
}
