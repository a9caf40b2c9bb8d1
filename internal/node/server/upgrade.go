package server

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

// lingerLimit is how long a client has to hang up after its stream has ended.
const lingerLimit = 10 * time.Second

// untilHangUp ends a request's context when its client goes away after an upgrade, which net/http
// stops watching for.
func untilHangUp(w http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
	ctx, hangUp := context.WithCancel(r.Context())
	return hijackWatcher{w, hangUp}, r.WithContext(ctx)
}

type hijackWatcher struct {
	http.ResponseWriter
	hangUp context.CancelFunc
}

func (h hijackWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	watched := watchedConn{conn, buffer.Reader, h.hangUp}
	return watched, bufio.NewReadWriter(bufio.NewReader(watched), buffer.Writer), nil
}

type watchedConn struct {
	net.Conn
	reader io.Reader
	hangUp context.CancelFunc
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if err != nil {
		c.hangUp()
	}
	return n, err
}

// Close lets the client go first. Closing on input that is still coming would reset the connection,
// and each proxy on the way would then drop the exit code that it had yet to pass on.
func (c watchedConn) Close() error {
	c.hangUp() // After a client's GOAWAY nothing reads, so no Read would fail.
	_ = c.SetReadDeadline(time.Now().Add(lingerLimit))
	_, _ = io.Copy(io.Discard, c.Conn)
	return c.Conn.Close()
}
