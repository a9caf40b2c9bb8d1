package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

// MaxReplyBytes bounds a refusal, and the head of the reply that opens a tunnel.
const MaxReplyBytes = 4096

// OpenTunnel sends a request on conn, which becomes a tunnel if check accepts the reply and is otherwise
// closed. The tunnel has a CloseWrite method, which works if conn's does. Once it is open, ctx no longer affects it.
func OpenTunnel(ctx context.Context, conn net.Conn, request *http.Request, check func(*http.Response) error) (_ net.Conn, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer func() {
		if !stop() {
			err = ctx.Err()
		} else if err != nil {
			_ = conn.Close()
		}
	}()
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(io.LimitReader(conn, MaxReplyBytes))
	response, err := http.ReadResponse(buffered, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if err := check(response); err != nil {
		return nil, err
	}
	return &tunnel{conn, io.MultiReader(io.LimitReader(buffered, int64(buffered.Buffered())), conn)}, nil
}

// tunnel first yields the bytes that arrived with the reply.
type tunnel struct {
	net.Conn
	reader io.Reader
}

func (t *tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }

// CloseWrite ends what is sent, and leaves the other direction open.
func (t *tunnel) CloseWrite() error {
	if half, ok := t.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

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
