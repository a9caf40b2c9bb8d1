package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // spdy.Upgrader is declared with its types.
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
)

var errNoExitStatus = errors.New("the connection to the sandbox ended before the command did")

// stream makes one request to pods/exec. It speaks SPDY, because client-go's WebSocket gives up
// when either side reads nothing for a minute, as a pager does.
func (c *cluster) stream(ctx context.Context, pod string, streams remotecommand.StreamOptions, opts *corev1.PodExecOptions) error {
	url := c.core.RESTClient().Post().Namespace(c.namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(opts, scheme.ParameterCodec).URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewSPDYExecutorForProtocols(transport, strictUpgrader{upgrader}, http.MethodPost, url, protocol.StreamProtocolV4Name)
	if err != nil {
		return err
	}
	err = executor.StreamWithContext(ctx, streams)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exitCode(exit.Code)
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, errNoExitStatus) {
		return errNoExitStatus
	}
	// A node calls whatever goes wrong an internal error, even a mistyped command.
	if _, cause, found := strings.Cut(err.Error(), "error executing command in container: "); found {
		return errors.New(cause)
	}
	return err
}

// strictUpgrader makes connections that insist on an exit status. Left alone, client-go takes a
// connection that was dropped for a command that succeeded.
type strictUpgrader struct{ spdy.Upgrader }

func (u strictUpgrader) NewConnection(response *http.Response) (httpstream.Connection, error) {
	conn, err := u.Upgrader.NewConnection(response)
	if err != nil {
		// client-go drops the status code, by which a caller knows that nothing has run.
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
			Code:    int32(response.StatusCode),
			Message: strings.TrimPrefix(err.Error(), "unable to upgrade connection: "),
		}}
	}
	return strictConnection{conn}, nil
}

type strictConnection struct{ httpstream.Connection }

func (c strictConnection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	stream, err := c.Connection.CreateStream(headers)
	if err != nil || headers.Get(corev1.StreamType) != corev1.StreamTypeError {
		return stream, err
	}
	return &statusStream{Stream: stream}, nil
}

// statusStream carries a command's exit status, and fails if it ends empty.
type statusStream struct {
	httpstream.Stream
	length int
}

func (s *statusStream) Read(b []byte) (int, error) {
	n, err := s.Stream.Read(b)
	if s.length += n; s.length == 0 && errors.Is(err, io.EOF) {
		return 0, errNoExitStatus
	}
	return n, err
}
