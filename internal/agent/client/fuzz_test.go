package agentclient

import (
	"io"
	"net"
	"strings"
	"testing"
)

// scripted is an agent, which a sandbox can replace, that says what it likes.
type scripted struct {
	net.Conn
	*strings.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.Reader.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }

// FuzzOpenTunnel checks that a reply's head is read within its limit, and that no byte after it is lost.
func FuzzOpenTunnel(f *testing.F) {
	for _, head := range []string{"HTTP/1.1 200 OK", "HTTP/1.1 200 OK\r\nContent-Length: 2", "HTTP/1.1 502 No", "HTTP/1.1 200 " + strings.Repeat("x", maxReplyBytes)} {
		f.Add(head, "early\r\n\r\nbytes")
	}
	f.Fuzz(func(t *testing.T, head, payload string) {
		conn := scripted{Reader: strings.NewReader(head + "\r\n\r\n" + payload)}
		early, err := openTunnel(conn, 80)
		if read := conn.Size() - int64(conn.Len()); read > maxReplyBytes {
			t.Fatalf("it read %d bytes", read)
		}
		if err == nil {
			if got, _ := io.ReadAll(io.MultiReader(early, conn)); !strings.HasSuffix(string(got), payload) {
				t.Errorf("the tunnel carries %q", got)
			}
		}
	})
}
