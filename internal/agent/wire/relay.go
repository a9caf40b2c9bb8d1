package wire

import (
	"io"
	"net"
	"sync"
)

// Join copies both ways until both have ended. The caller closes the connections.
func Join(a, b net.Conn) {
	var back sync.WaitGroup
	back.Go(func() { Forward(a, b) })
	Forward(b, a)
	back.Wait()
}

// Forward copies one way. Its clean end leaves the other way open; a failure ends both.
func Forward(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite() // It fails if the peer is gone, which the other way then finds.
		return
	}
	_ = to.Close()
}
