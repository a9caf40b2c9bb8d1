package agent_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	agentclient "paddock.dev/paddock/internal/agent/client"
)

func TestTunnel(t *testing.T) {
	s := newSandbox(t)
	for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
		server, err := net.Listen("tcp", addr)
		check(t, err)
		port := server.Addr().(*net.TCPAddr).Port
		go func() { // It speaks first, and again only after the caller's half has closed.
			if conn, err := server.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, "hello ")
				heard, _ := io.ReadAll(conn)
				_, _ = conn.Write(heard)
			}
		}()
		conn, err := s.DialLocal(t.Context(), port)
		check(t, err)
		said := strings.Repeat("world", 10_000)
		_, err = io.WriteString(conn, said)
		check(t, err)
		check(t, conn.(interface{ CloseWrite() error }).CloseWrite())
		reply, err := io.ReadAll(conn)
		check(t, errors.Join(err, conn.Close(), server.Close()))
		equal(t, addr+" echoes", string(reply) == "hello "+said, true)

		if _, err := s.DialLocal(t.Context(), port); !errors.Is(err, agentclient.ErrRefused) {
			t.Errorf("dialling a closed port: %v", err)
		}
	}
}

func TestTunnelTakesOnlyLocalhost(t *testing.T) {
	s := newSandbox(t)
	status, _ := s.call(http.MethodConnect, "", nil) // Its target is the agent's own address, by number.
	equal(t, "status", status, http.StatusBadRequest)
	if _, err := s.DialLocal(t.Context(), 1<<16); err == nil || errors.Is(err, agentclient.ErrRefused) {
		t.Errorf("dialling a port out of range: %v", err)
	}
}
