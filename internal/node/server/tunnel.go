package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/node/pods"
	"paddock.dev/paddock/internal/nodeapi"
)

func portForward(w http.ResponseWriter, r *http.Request, sandbox *pods.Sandbox) error {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		return err
	}
	w, r = untilHangUp(w, r)
	portforward.ServePortForward(w, r, forwarder{r.Context(), sandbox}, sandbox.Pod.Name, string(sandbox.Pod.UID),
		options, streamIdleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
	return nil
}

type forwarder struct {
	session context.Context
	sandbox *pods.Sandbox
}

func (f forwarder) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	conn, err := f.sandbox.Dial(f.session, uint16(port))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(f.session, func() { _ = conn.Close() })()
	// The stream has no half-close of its own, so the server's last byte ends the exchange.
	go wire.Forward(conn, stream)
	_, _ = io.Copy(stream, conn) // An error here would end the user's other connections too.
	return nil
}

func tunnel(w http.ResponseWriter, r *http.Request, sandbox *pods.Sandbox) error {
	if string(sandbox.Pod.UID) != r.PathValue("uid") {
		return nodeapi.ErrNotRunning
	}
	inside, err := dial(r.Context(), sandbox, r.PathValue("port"))
	if err != nil {
		return err
	}
	defer inside.Close()
	outside, _, err := http.NewResponseController(w).Hijack() // The client sends nothing before the reply.
	if err != nil {
		return err
	}
	defer outside.Close()
	if _, err := fmt.Fprintf(outside, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", nodeapi.TunnelProtocol); err == nil {
		wire.Join(inside, outside)
	}
	return nil
}

func dial(ctx context.Context, sandbox *pods.Sandbox, port string) (net.Conn, error) {
	if port == nodeapi.Agent {
		return sandbox.DialAgent(ctx)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return nil, err
	}
	return sandbox.Dial(ctx, uint16(number))
}
