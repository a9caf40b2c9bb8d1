package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // spdy.Upgrader is declared with its types.
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const (
	// WaitLimit is how long a Transport waits for a sandbox that is starting or moving.
	WaitLimit = time.Minute
	// maxStatusBytes bounds what a node says about the end of a stream.
	maxStatusBytes = 64 << 10
)

var errNoExitStatus = errors.New("the connection to the sandbox ended before the command did")

// apiTransport goes through pods/exec and pods/portforward, with the caller's own rights. It speaks
// SPDY, because client-go's WebSocket gives up when either side reads nothing for a minute, as a pager does.
type apiTransport struct{ *Client }

// connect returns a connection to the Pod that the Sandbox controls. Nothing happens in a Pod until a
// connection has its streams, so it is made while the Pod's owner is being checked.
func (t apiTransport) connect(ctx context.Context, key client.ObjectKey, subresource, protocol string, query url.Values) (httpstream.Connection, error) {
	if t.config == nil {
		return nil, errors.New("only a client from NewForConfig can reach into a sandbox")
	}
	podName, refusedBefore := key.Name, false
	for deadline := time.Now().Add(WaitLimit); time.Now().Before(deadline); {
		var sb *agentsv1.Sandbox
		var pod *corev1.Pod
		var reads errgroup.Group
		reads.Go(func() (err error) { // In turn, since a new client would open a connection for each.
			if sb, err = t.get(ctx, key); err == nil {
				pod, err = kube.Find[corev1.Pod](ctx, t.kube, key.Namespace, podName)
			}
			return err
		})
		conn, refusal := t.upgrade(ctx, key.Namespace, podName, subresource, protocol, query)
		ok, err := false, reads.Wait()
		if err == nil {
			if t.observe != nil {
				t.observe(sb)
			}
			ok, err = Reachable(sb, pod)
		}
		if ok && refusal == nil {
			return conn, nil
		} else if refusal == nil {
			conn.Close()
		}
		switch {
		case apierrors.IsForbidden(refusal), ok && refusedBefore:
			return nil, refusal
		case ok && apierrors.IsConflict(refusal): // The node has frozen the Pod, or has yet to thaw it.
			t.awaitChange(ctx, sb)
		case ok && query.Has("container"): // A Pod with several refuses a request that names none.
			query.Set("container", cmp.Or(query.Get("container"), pod.Spec.Containers[0].Name))
		case ok: // The Pod may have started since the refusal.
		case errors.Is(err, ErrPaused) && paddockv1.WakesOnTraffic(sb):
			err = Wake(ctx, t.kube, sb)
		case err == nil && podName != sb.PodName():
			podName = sb.PodName()
		case err == nil:
			t.awaitChange(ctx, sb)
		}
		refusedBefore = ok && (!apierrors.IsConflict(refusal) || paddockv1.MovingTo(sb) == "")
		if errors.Is(err, ErrPaused) || errors.Is(err, ErrFinished) || errors.Is(err, ErrNotReady) {
			return nil, fmt.Errorf("cannot reach sandbox %q: %w", key.Name, err)
		} else if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("cannot reach sandbox %q: %w after %s", key.Name, ErrNotReady, WaitLimit)
}

// awaitChange gives up after a second, since a Pod can begin to answer with no change to its Sandbox.
func (t apiTransport) awaitChange(ctx context.Context, seen *agentsv1.Sandbox) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := t.await(ctx, seen, func(sb *agentsv1.Sandbox) (bool, error) { return sb.ResourceVersion != seen.ResourceVersion, nil }); err != nil {
		<-ctx.Done() // The next read tells what is wrong.
	}
}

func (t apiTransport) upgrade(ctx context.Context, namespace, pod, subresource, protocol string, query url.Values) (httpstream.Connection, error) {
	server, _, err := rest.DefaultServerUrlFor(t.config)
	if err != nil {
		return nil, err
	}
	path := rest.NewRequestWithClient(server, "/api/v1", rest.ClientContentConfig{}, nil).Namespace(namespace).Resource("pods").Name(pod).SubResource(subresource)
	transport, upgrader, err := spdy.RoundTripperFor(t.config)
	if err := cmp.Or(path.Error(), err); err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodPost, URL: path.URL(), Header: http.Header{httpstream.HeaderProtocolVersion: {protocol}}}
	request.URL.RawQuery = query.Encode()
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	conn, err := upgrader.NewConnection(response)
	if err != nil { // client-go drops the status code.
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
			Code: int32(response.StatusCode), Message: strings.TrimPrefix(err.Error(), "unable to upgrade connection: "),
		}}
	}
	return conn, nil
}

// Exec does without client-go's executor, which takes a dropped connection for a command that
// succeeded, only logs a stream that fails, and takes a round trip for each stream.
func (t apiTransport) Exec(ctx context.Context, key client.ObjectKey, cmd Command) (int, error) {
	conn, err := t.connect(ctx, key, "exec", remotecommand.StreamProtocolV4Name, url.Values{
		"command": cmd.Args, "container": {cmd.Container}, "stdout": {"true"},
		"stdin": {strconv.FormatBool(cmd.Stdin != nil)}, "stderr": {strconv.FormatBool(!cmd.TTY)}, "tty": {strconv.FormatBool(cmd.TTY)},
	})
	if err != nil {
		return 0, err
	}
	return runOver(ctx, conn, cmd)
}

// runOver opens the streams of an exec, which starts the command. It closes conn.
func runOver(ctx context.Context, conn httpstream.Connection, cmd Command) (int, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	serve := func(kind string, use func(httpstream.Stream) error) func() {
		return func() {
			stream, err := conn.CreateStream(http.Header{corev1.StreamType: {kind}})
			if err == nil {
				err = use(stream)
			}
			if err != nil {
				fail(err)
			}
		}
	}
	var outputs sync.WaitGroup
	output := func(kind string, to io.Writer) {
		outputs.Go(serve(kind, func(s httpstream.Stream) error { _, err := io.Copy(cmp.Or(to, io.Discard), s); return err }))
	}
	status := &headBuffer{limit: maxStatusBytes}
	output(corev1.StreamTypeError, status)
	output(corev1.StreamTypeStdout, cmd.Stdout)
	if cmd.TTY {
		go serve(corev1.StreamTypeResize, func(s httpstream.Stream) error { sendSizes(ctx, s, cmd.Resize); return nil })()
	} else {
		output(corev1.StreamTypeStderr, cmd.Stderr)
	}
	if cmd.Stdin != nil {
		go serve(corev1.StreamTypeStdin, func(s httpstream.Stream) error { return sendInput(s, cmd.Stdin) })()
	}
	ended := make(chan struct{})
	go func() { outputs.Wait(); close(ended) }()
	select {
	case <-ended:
		conn.Close()
	case <-ctx.Done():
		conn.Close()
		select {
		case <-ended:
		case <-time.After(time.Second): // A Write of the caller's is blocked.
		}
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return exitCodeOf(status.data)
}

// sendInput fails only if reading does, since a command may stop taking input when it likes.
func sendInput(stream httpstream.Stream, input io.Reader) error {
	for buffer := make([]byte, 32<<10); ; {
		n, err := input.Read(buffer)
		if n > 0 {
			if _, err := stream.Write(buffer[:n]); err != nil {
				return nil //nolint:nilerr // The command takes no more.
			}
		}
		if errors.Is(err, io.EOF) {
			stream.Close()
			return nil
		} else if err != nil {
			return err
		}
	}
}

func sendSizes(ctx context.Context, stream io.Writer, sizes <-chan TerminalSize) {
	for {
		select {
		case size, ok := <-sizes:
			if !ok || json.NewEncoder(stream).Encode(size) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func exitCodeOf(report []byte) (int, error) {
	var status metav1.Status
	if json.Unmarshal(report, &status) != nil {
		return 0, errNoExitStatus
	}
	if status.Status == metav1.StatusSuccess {
		return 0, nil
	}
	if cause, ok := apierrors.StatusCause(&apierrors.StatusError{ErrStatus: status}, remotecommand.ExitCodeCauseType); ok {
		return strconv.Atoi(cause.Message)
	}
	// A node calls whatever goes wrong an internal error, even a mistyped command.
	_, cause, _ := strings.Cut(status.Message, "error executing command in container: ")
	return 0, errors.New(cmp.Or(cause, status.Message))
}

func (t apiTransport) Dial(ctx context.Context, key client.ObjectKey, port uint16) (net.Conn, error) {
	conn, err := t.connect(ctx, key, "portforward", "portforward.k8s.io", nil)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		return conn.CreateStream(http.Header{
			corev1.StreamType: {kind}, corev1.PortHeader: {strconv.Itoa(int(port))}, corev1.PortForwardRequestIDHeader: {"0"},
		})
	}
	f := &forwardedConn{session: conn}
	if f.errors, err = open(corev1.StreamTypeError); err == nil {
		f.data, err = open(corev1.StreamTypeData)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connecting to port %d: %w", port, err)
	}
	var received net.Conn
	f.Conn, received = net.Pipe()
	go f.receive(received)
	return f, nil
}

// forwardedConn is a port-forward. It reads through a pipe, since a stream has no deadlines.
type forwardedConn struct {
	net.Conn
	session      httpstream.Connection
	data, errors httpstream.Stream
	// failure is set before the pipe ends.
	failure error
}

func (f *forwardedConn) receive(pipe net.Conn) {
	defer pipe.Close()
	report := &headBuffer{limit: maxStatusBytes}
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(report, f.errors) })
	_, _ = io.Copy(pipe, f.data) // It fails only after Close.
	if reading.Wait(); len(report.data) > 0 {
		f.failure = errors.New(string(report.data))
	}
}

func (f *forwardedConn) Read(b []byte) (int, error) {
	n, err := f.Conn.Read(b)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(f.failure, err)
	}
	return n, err
}

func (f *forwardedConn) Write(b []byte) (int, error) { return f.data.Write(b) }
func (f *forwardedConn) CloseWrite() error           { return f.data.Close() }
func (f *forwardedConn) Close() error                { return errors.Join(f.Conn.Close(), f.session.Close()) }

// headBuffer keeps the first bytes that are written to it.
type headBuffer struct {
	limit int
	data  []byte
}

func (h *headBuffer) Write(b []byte) (int, error) {
	h.data = append(h.data, b[:min(len(b), h.limit-len(h.data))]...)
	return len(b), nil
}
