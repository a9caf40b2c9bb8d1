package client

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// answerExec plays a node that sends a status, which may be empty, and hangs up.
func answerExec(status string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{protocol.StreamProtocolV4Name}); err != nil {
			return
		}
		accepted := make(chan httpstream.Stream, 3)
		conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
			go func() { <-replied; accepted <- stream }()
			return nil
		})
		defer conn.Close()
		for _, stream := range []httpstream.Stream{<-accepted, <-accepted, <-accepted} {
			if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeError {
				_, _ = io.WriteString(stream, status) // The client's result shows whether it arrived.
			}
		}
	}
}

func TestOnlyAnExitStatusOfZeroIsSuccess(t *testing.T) {
	for status, want := range map[string]string{
		`{"status":"Success"}`: "0 <nil>",
		`{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`: "3 <nil>",
		`{"status":"Failure","message":"Internal error occurred: error executing command in container: no such"}`:    "0 no such",
		`{"status":"Succ`: "0 " + errNoExitStatus.Error(),
		``:                "0 " + errNoExitStatus.Error(),
	} {
		server := httptest.NewServer(answerExec(status))
		t.Cleanup(server.Close)
		transport := apiTransport{&Client{config: &rest.Config{Host: server.URL}}}
		conn, err := transport.upgrade(t.Context(), "team", "dev", "exec", protocol.StreamProtocolV4Name, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(runOver(t.Context(), conn, Command{})); got != want {
			t.Errorf("status %q gives %s, want %s", status, got, want)
		}
	}
}
