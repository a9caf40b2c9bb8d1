package agent

import (
	"net"
	"net/netip"
)

// outsideOnly drops connections from the Pod's own processes, which share the agent's network
// stack and may have fewer rights than it has.
type outsideOnly struct {
	net.Listener
}

func (l outsideOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		// The address is read from each connection because it changes on restore.
		if fromOutside(addrOf(conn.RemoteAddr()), addrOf(conn.LocalAddr())) {
			return conn, nil
		}
		conn.Close()
	}
}

func fromOutside(peer, local netip.Addr) bool {
	return peer.IsValid() && !peer.IsLoopback() && !local.IsLoopback() && peer != local
}

func addrOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}
