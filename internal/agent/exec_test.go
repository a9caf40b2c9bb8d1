package agent_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"connectrpc.com/connect"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/processpb"
)

func TestExec(t *testing.T) {
	s := newSandbox(t)
	s.setSession(&agentv1.SetSessionRequest{User: "guest", WorkingDir: "/etc", Env: map[string]string{"V": "session"}})
	noise := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	silent, _ := io.Pipe()
	defer silent.Close()

	for _, tc := range []struct {
		name, script   string
		stdin          io.Reader
		tty            bool
		stdout, stderr string
		code           int
	}{
		{name: "streams and code", script: "echo out; echo err >&2; exit 42", stdout: "out\n", stderr: "err\n", code: 42},
		{name: "the container's user and directory", script: "echo $(id -u) $PWD $V", stdout: "0 / session\n"},
		{name: "a signal", script: "kill -9 $$", code: 137},
		{name: "no input", script: "cat"},
		{name: "input in order", script: "cat", stdin: bytes.NewReader(noise), stdout: string(noise)},
		{name: "input that is not all read", script: "head -c 1 >/dev/null", stdin: bytes.NewReader(noise)},
		{name: "input that never comes", script: "true", stdin: silent},
		{name: "a terminal", script: "stty size </dev/tty; echo $TERM >&2", tty: true, stdout: "24 80\r\nxterm\r\n"},
		{name: "a terminal's input ends", script: "cat >/dev/null", tty: true, stdin: strings.NewReader("hi\n"), stdout: "hi\r\n"},
		{name: "a terminal's last output", script: "printf %099999d 0", tty: true, stdout: strings.Repeat("0", 99999)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var stdout, stderr bytes.Buffer
			code, err := s.Exec(t.Context(), agentclient.Command{Args: []string{"sh", "-c", tc.script}, Stdin: tc.stdin, Stdout: &stdout, Stderr: &stderr, TTY: tc.tty})
			if err != nil || code != tc.code || stdout.String() != tc.stdout || stderr.String() != tc.stderr {
				t.Errorf("got %d, %v, stdout %.80q (%d bytes), stderr %q", code, err, &stdout, stdout.Len(), &stderr)
			}
		})
	}

	_, err := s.Exec(t.Context(), agentclient.Command{Args: []string{"no-such-program"}})
	wantError(t, err, connect.CodeInvalidArgument, "no-such-program")
}

func TestExecInTheSession(t *testing.T) {
	s := newSandbox(t)
	s.setSession(&agentv1.SetSessionRequest{User: "guest", WorkingDir: "/etc"})
	for user, want := range map[string]string{"": "4321 /etc\n", "root": "0 /etc\n"} {
		var out bytes.Buffer
		code, err := s.Exec(t.Context(), agentclient.Command{
			Args: []string{"sh", "-c", "echo $(id -u) $PWD; kill $$"}, Stdout: &out, Session: &agentclient.Session{User: user},
		})
		if err != nil || code != 143 || out.String() != want {
			t.Errorf("as %q: got %d, %v, %q", user, code, err, &out)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, err := s.Exec(ctx, agentclient.Command{Args: []string{"sleep", "1000"}, Session: &agentclient.Session{Tag: "server", Started: cancel}})
	left, listErr := s.Process.List(t.Context(), connect.NewRequest(&processpb.ListRequest{}))
	check(t, listErr)
	if !errors.Is(err, context.Canceled) || len(left.Msg.GetProcesses()) != 1 || left.Msg.GetProcesses()[0].GetTag() != "server" {
		t.Errorf("got %v, and %v is left running", err, left.Msg)
	}
}

func TestConcurrentExitCodesAreNotMixedUp(t *testing.T) {
	s := newSandbox(t)
	var all sync.WaitGroup
	for want := range 50 {
		all.Go(func() {
			if code, err := s.Exec(t.Context(), agentclient.Command{Args: []string{"sh", "-c", "exit " + strconv.Itoa(want)}}); code != want || err != nil {
				t.Errorf("got %d, %v; want %d", code, err, want)
			}
		})
	}
	all.Wait()
}

func TestResize(t *testing.T) {
	s := newSandbox(t)
	sizes := make(chan agentclient.Size, 1)
	sizes <- agentclient.Size{Width: 100, Height: 30}
	r, w := io.Pipe()
	go func() {
		_, err := s.Exec(t.Context(), agentclient.Command{
			Args: []string{"sh", "-c", `stty size; while [ "$(stty size)" = "30 100" ]; do sleep 0.01; done; stty size`},
			TTY:  true, Resize: sizes, Stdout: w,
		})
		w.CloseWithError(err)
	}()
	lines := bufio.NewScanner(r)
	lines.Scan()
	equal(t, "first size", lines.Text(), "30 100")
	sizes <- agentclient.Size{Width: 120, Height: 40}
	lines.Scan()
	equal(t, "second size", lines.Text(), "40 120")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestGivingUpKillsTheGroup(t *testing.T) {
	s := newSandbox(t)
	broken := errors.New("broken")
	for _, cause := range []string{"cancelled", "output", "input"} {
		ctx, cancel := context.WithCancelCause(t.Context())
		input, feeder := io.Pipe()
		var pid string
		_, err := s.Exec(ctx, agentclient.Command{
			Args:  []string{"sh", "-c", "sleep 1000 & echo $!; wait"},
			Stdin: io.MultiReader(input, iotest.ErrReader(broken)),
			Stdout: writerFunc(func(p []byte) (int, error) {
				pid = strings.TrimSpace(string(p))
				switch cause {
				case "cancelled":
					cancel(broken)
				case "input":
					feeder.Close()
				case "output":
					return 0, broken
				}
				return len(p), nil
			}),
		})
		cancel(nil)
		feeder.Close()
		if !errors.Is(err, broken) {
			t.Errorf("%s: got %v, want %v", cause, err, broken)
		}
		s.await("! grep -qs '^State:.[^Z]' /proc/" + pid + "/status")
	}
}
