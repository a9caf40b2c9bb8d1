package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"paddock.dev/paddock/internal/agent/wire"
)

// tunnel serves CONNECT localhost:PORT, which reaches servers that listen on loopback alone.
func tunnel(w http.ResponseWriter, r *http.Request) {
	digits, ok := strings.CutPrefix(r.Host, "localhost:")
	port, err := strconv.ParseUint(digits, 10, 16)
	if !ok || err != nil || port == 0 {
		http.Error(w, "a tunnel's target must be localhost:PORT", http.StatusBadRequest)
		return
	}
	if r.ProtoMajor != 1 {
		http.Error(w, "a tunnel needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
		return
	}
	// A caller that half-closes early has not left, though net/http cancels its request.
	target, err := dialLoopback(context.WithoutCancel(r.Context()), uint16(port))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer target.Close()
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	if _, err := io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	var upstream sync.WaitGroup
	upstream.Go(func() { wire.Forward(target, io.MultiReader(early, caller)) })
	wire.Forward(caller, target)
	upstream.Wait()
}

// dialLoopback tries both loopback addresses, and does not trust the image's /etc/hosts for them.
func dialLoopback(ctx context.Context, port uint16) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	conn, err4 := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port).String())
	if err4 == nil {
		return conn, nil
	}
	conn, err6 := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(netip.IPv6Loopback(), port).String())
	if err6 != nil {
		return nil, errors.Join(err4, err6)
	}
	return conn, nil
}
