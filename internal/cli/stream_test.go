package cli

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// answerExec plays a node that sends a status, which may be empty, and hangs up.
func answerExec(status string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{protocol.StreamProtocolV4Name}); err != nil {
			return
		}
		accepted := make(chan httpstream.Stream, 2)
		conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
			go func() { <-replied; accepted <- stream }()
			return nil
		})
		defer conn.Close()
		for _, stream := range []httpstream.Stream{<-accepted, <-accepted} {
			if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeError {
				_, _ = io.WriteString(stream, status) // The client's result shows whether it arrived.
			}
		}
	}
}

func TestOnlyAnExitStatusOfZeroIsSuccess(t *testing.T) {
	for status, want := range map[string]error{
		`{"status":"Success"}`: nil,
		`{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`: exitCode(3),
		``: errNoExitStatus,
	} {
		server := httptest.NewServer(answerExec(status))
		t.Cleanup(server.Close)
		c, err := newCluster(&rest.Config{Host: server.URL}, "team")
		if err != nil {
			t.Fatal(err)
		}
		err = c.stream(t.Context(), "dev", remotecommand.StreamOptions{Stdout: io.Discard}, &corev1.PodExecOptions{Stdout: true})
		if !errors.Is(err, want) {
			t.Errorf("status %q gives %v, want %v", status, err, want)
		}
	}
}
