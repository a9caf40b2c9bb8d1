package router

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/auth"
)

// These are a kubelet's.
const (
	tunnelIdleTimeout     = 4 * time.Hour
	streamCreationTimeout = 30 * time.Second
)

// Tunnel ends a port-forward and serves the router inside it. As in Kubernetes, the caller is
// authenticated once; their rights are checked for each request.
func (r *Router) Tunnel(w http.ResponseWriter, req *http.Request) {
	user, err := r.reviewer.Identify(req)
	if err == nil && wsstream.IsWebSocketRequest(req) {
		err = apierrors.NewBadRequest("the router's tunnel takes SPDY") // kubectl then tries that.
	}
	if err != nil {
		fail(w, req, err)
		return
	}
	server := overload.Within(req.Context(), http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.serve(w, req, func(req *http.Request) (auth.User, error) { return user, auth.Admit(req.Context(), user) })
	}))
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	streams := &streamListener{conns: make(chan net.Conn)}
	streams.open, streams.close = context.WithCancel(req.Context())

	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(streams) }) // It fails only by being closed.
	portforward.ServePortForward(w, req, streams, standInName, "", &portforward.V4Options{},
		tunnelIdleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
	_ = server.Close()
	serving.Wait()
}

// streamListener makes each forwarded stream a connection to accept.
type streamListener struct {
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func (l *streamListener) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	if port != standInPort {
		return fmt.Errorf("the router listens on port %d", standInPort)
	}
	// A server needs deadlines, which a pipe has and a stream has not.
	near, far := net.Pipe()
	defer near.Close()
	select {
	case l.conns <- far:
	case <-l.open.Done():
		return net.ErrClosed
	}
	go wire.Forward(near, stream)
	_, _ = io.Copy(stream, near) // An error here would end the caller's other connections too.
	return nil
}

func (l *streamListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *streamListener) Close() error {
	l.close()
	return nil
}

func (l *streamListener) Addr() net.Addr { return &net.TCPAddr{Port: standInPort} }
