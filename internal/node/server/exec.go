package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/node/pods"
)

const (
	streamIdleTimeout     = 4 * time.Hour // The kubelet's.
	streamCreationTimeout = 30 * time.Second
)

func exec(w http.ResponseWriter, r *http.Request, sandbox *pods.Sandbox) error {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		return err
	}
	w, r = untilHangUp(w, r)
	remotecommand.ServeExec(w, r, executor{sandbox}, sandbox.Pod.Name, string(sandbox.Pod.UID), r.PathValue("container"),
		r.URL.Query()["command"], options, streamIdleTimeout, streamCreationTimeout, remotecommand.SupportedStreamingProtocols)
	return nil
}

type executor struct{ sandbox *pods.Sandbox }

func (e executor) ExecInContainer(ctx context.Context, _, _, container string, argv []string, stdin io.Reader, stdout, stderr io.WriteCloser,
	tty bool, resize <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	command := agentclient.Command{Args: argv, Stdin: stdin, Stdout: stdout, Stderr: stderr, TTY: tty}
	if resize != nil {
		command.Resize = sizes(ctx, resize)
	}
	code, err := e.sandbox.Exec(ctx, container, command)
	if err == nil && code != 0 {
		return utilexec.CodeExitError{Err: fmt.Errorf("exit code %d", code), Code: code}
	}
	return err
}

// sizes relays a terminal's sizes. It gives the first a moment to arrive, so that a program which
// looks only once sees the right one.
func sizes(ctx context.Context, from <-chan remotecommand.TerminalSize) <-chan agentclient.Size {
	const firstSizeWait = 100 * time.Millisecond
	to := make(chan agentclient.Size, 1)
	select {
	case size := <-from:
		to <- agentclient.Size(size)
	case <-time.After(firstSizeWait):
	}
	go func() {
		defer close(to)
		for size := range from {
			select {
			case to <- agentclient.Size(size):
			case <-ctx.Done():
				return
			}
		}
	}()
	return to
}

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
