package agentclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// ErrRefused means that nothing in the sandbox listens on the port.
var ErrRefused = errors.New("connection refused inside the sandbox")

// maxReplyBytes bounds a refusal, and the head of the agent's reply to CONNECT.
const maxReplyBytes = 4096

// DialLocal connects to a port on the sandbox's loopback. The connection has a CloseWrite method,
// which works if that of the dialled connection does. Once it is made, ctx no longer affects it.
func (c *Client) DialLocal(ctx context.Context, port int) (net.Conn, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("reaching the agent: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	early, err := openTunnel(conn, port)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connecting to port %d: %w", port, err)
	}
	return &tunnel{Conn: conn, reader: io.MultiReader(early, conn)}, nil
}

// openTunnel asks for the tunnel, and returns those of its bytes that arrived with the reply.
func openTunnel(conn net.Conn, port int) (early io.Reader, err error) {
	if _, err := fmt.Fprintf(conn, "CONNECT localhost:%d HTTP/1.1\r\nHost: localhost:%[1]d\r\n\r\n", port); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(io.LimitReader(conn, maxReplyBytes))
	resp, err := http.ReadResponse(buffered, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // The body is the tunnel.
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusBadGateway:
		return nil, ErrRefused
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the agent answered %s", resp.Status)
	}
	return io.LimitReader(buffered, int64(buffered.Buffered())), nil
}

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
