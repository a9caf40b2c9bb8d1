package agent_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/processpb"
)

// The account that tests act as, which takes root.
const (
	guestUID = 4321
	guestGID = 4322
	staffGID = 4323
)

const maxProcesses = 500

// sandbox is an agent in this process, with a directory of its own for accounts, homes and its log.
type sandbox struct {
	*agentclient.Client
	t        *testing.T
	url, dir string
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	for _, home := range []string{"root", "guest"} {
		check(t, os.Mkdir(filepath.Join(dir, home), 0o755))
	}
	writeFile(t, dir+"/passwd", fmt.Sprintf("root:x:0:0::%s/root:/bin/sh\nguest:x:%d:%d::%[1]s/guest:/bin/sh\n", dir, guestUID, guestGID))
	writeFile(t, dir+"/group", fmt.Sprintf("root:x:0:\nguests:x:%d:\nstaff:x:%d:guest\n", guestGID, staffGID))
	log, err := os.Create(dir + "/log")
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	a := agent.New(agent.Config{Log: log, MaxProcesses: maxProcesses, EtcDir: dir, AppDir: dir + "/app", VolumeDir: dir + "/volume"})
	go func() { _ = a.Serve(listener) }()
	t.Cleanup(func() { a.Close(); log.Close() })
	addr := listener.Addr().String()
	client := agentclient.New(func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", addr) })
	t.Cleanup(client.Close)
	return &sandbox{Client: client, t: t, url: "http://" + addr, dir: dir}
}

func (s *sandbox) configure(dir string, env ...string) *agentv1.Attempt {
	s.t.Helper()
	resp, err := s.Container.Configure(s.t.Context(), connect.NewRequest(&agentv1.ConfigureRequest{Env: env, WorkingDir: dir}))
	check(s.t, err)
	return resp.Msg.GetAttempt()
}

func (s *sandbox) setSession(session *agentv1.SetSessionRequest) {
	s.t.Helper()
	_, err := s.Container.SetSession(s.t.Context(), connect.NewRequest(session))
	check(s.t, err)
}

// sh runs a script that must succeed, and returns its output.
func (s *sandbox) sh(script string) string {
	s.t.Helper()
	var out bytes.Buffer
	code, err := s.Exec(s.t.Context(), agentclient.Command{Args: []string{"sh", "-c", script}, Stdout: &out, Stderr: &out})
	if code != 0 || err != nil {
		s.t.Fatalf("%s: exit code %d, error %v, output %q", script, code, err, &out)
	}
	return out.String()
}

// await waits until a shell condition holds in the sandbox.
func (s *sandbox) await(condition string) {
	s.t.Helper()
	s.sh("i=0; until " + condition + "; do [ $((i+=1)) -lt 3000 ] || exit 1; sleep 0.01; done")
}

// call makes a plain HTTP request. Headers come as names and values in turn.
func (s *sandbox) call(method, path string, body io.Reader, headers ...string) (int, string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, body)
	check(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := (&http.Transport{DisableCompression: true, DisableKeepAlives: true}).RoundTrip(req)
	check(s.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return resp.StatusCode, string(reply)
}

// as makes a request that names a user, or none for "".
func as[T any](user string, msg *T) *connect.Request[T] {
	req := connect.NewRequest(msg)
	if user != "" {
		(&http.Request{Header: req.Header()}).SetBasicAuth(user, "")
	}
	return req
}

func script(text string) *processpb.StartRequest {
	return &processpb.StartRequest{Process: &processpb.ProcessConfig{Cmd: "sh", Args: []string{"-c", text}}}
}

func byPID(pid uint32) *processpb.ProcessSelector {
	return &processpb.ProcessSelector{Selector: &processpb.ProcessSelector_Pid{Pid: pid}}
}

// eventStream is the stream of a Start or a Connect call.
type eventStream struct {
	pid  uint32
	next func() (*processpb.ProcessEvent, error)
	io.Closer
}

// follow reads a stream's first event, which must be its start.
func follow[T any](stream *connect.ServerStreamForClient[T], err error) (*eventStream, error) {
	if err != nil {
		return nil, err
	}
	events := &eventStream{Closer: stream, next: func() (*processpb.ProcessEvent, error) {
		if !stream.Receive() {
			return nil, stream.Err()
		}
		return any(stream.Msg()).(interface {
			GetEvent() *processpb.ProcessEvent
		}).GetEvent(), nil
	}}
	first, err := events.next()
	if err != nil {
		return nil, err
	}
	if events.pid = first.GetStart().GetPid(); events.pid == 0 {
		return nil, fmt.Errorf("the first event is %v", first)
	}
	return events, nil
}

func (s *sandbox) start(req *connect.Request[processpb.StartRequest]) *eventStream {
	s.t.Helper()
	events, err := follow(s.Process.Start(s.t.Context(), req))
	check(s.t, err)
	return events
}

// finish returns the rest of the output and the end event.
func (e *eventStream) finish(t *testing.T) (string, *processpb.ProcessEvent_EndEvent) {
	t.Helper()
	defer e.Close()
	var out strings.Builder
	for {
		event, err := e.next()
		if event == nil {
			t.Fatalf("the stream ended with %v and no end event, after %q", err, &out)
		}
		if end := event.GetEnd(); end != nil {
			return out.String(), end
		}
		out.Write(event.GetData().GetStdout())
		out.Write(event.GetData().GetStderr())
		out.Write(event.GetData().GetPty())
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func wantError(t *testing.T, err error, code connect.Code, mention string) {
	t.Helper()
	if err == nil || connect.CodeOf(err) != code || !strings.Contains(err.Error(), mention) {
		t.Errorf("got error %v, want %v that mentions %q", err, code, mention)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}
