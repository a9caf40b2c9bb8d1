package agentclient

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"paddock.dev/paddock/internal/agent/wire"
)

// scripted is an agent, which a sandbox can replace, that says what it likes.
type scripted struct {
	net.Conn
	*strings.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.Reader.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }
func (scripted) Close() error                 { return nil }

// FuzzOpenTunnel checks that a reply's head is read within its limit, and that no byte after it is lost.
func FuzzOpenTunnel(f *testing.F) {
	for _, head := range []string{"HTTP/1.1 200 OK", "HTTP/1.1 200 OK\r\nContent-Length: 2", "HTTP/1.1 502 No", "HTTP/1.1 200 " + strings.Repeat("x", wire.MaxReplyBytes)} {
		f.Add(head, "early\r\n\r\nbytes")
	}
	f.Fuzz(func(t *testing.T, head, payload string) {
		conn := scripted{Reader: strings.NewReader(head + "\r\n\r\n" + payload)}
		tunnel, err := New(func(context.Context) (net.Conn, error) { return conn, nil }).DialLocal(t.Context(), 80)
		if read := conn.Size() - int64(conn.Len()); read > wire.MaxReplyBytes {
			t.Fatalf("it read %d bytes", read)
		}
		if err == nil {
			if got, _ := io.ReadAll(tunnel); !strings.HasSuffix(string(got), payload) {
				t.Errorf("the tunnel carries %q", got)
			}
		}
	})
}
