package agent_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
)

func (s *sandbox) run(attempt uint32, argv ...string) *agentv1.Attempt {
	s.t.Helper()
	resp, err := s.Container.Run(s.t.Context(), connect.NewRequest(&agentv1.RunRequest{Attempt: attempt, Argv: argv}))
	check(s.t, err)
	return resp.Msg.GetAttempt()
}

func (s *sandbox) wait() *agentv1.Attempt {
	s.t.Helper()
	resp, err := s.Container.Wait(s.t.Context(), connect.NewRequest(&agentv1.WaitRequest{}))
	check(s.t, err)
	return resp.Msg.GetAttempt()
}

func TestCommandHasTheContainersSettingsAlone(t *testing.T) {
	s := newSandbox(t)
	writeFile(t, s.dir+"/bin/greet", "#!/bin/sh\ncat; echo \"$A $B $PWD $(id -u)\"; echo oops >&2; exit 3")
	check(t, os.Chmod(s.dir+"/bin/greet", 0o755))
	s.setSession(&agentv1.SetSessionRequest{Env: map[string]string{"B": "session"}, User: "guest", WorkingDir: "/"})
	if attempt := s.configure(s.dir+"/new/work", "A=x=y", "PATH=/bin:/usr/bin:"+s.dir+"/bin"); attempt != nil {
		t.Errorf("the attempt before the first is %v", attempt)
	}
	s.run(1, "greet")
	equal(t, "exit code", s.wait().GetExitCode(), 3)

	equal(t, "a repeated attempt has ended", s.run(1, "greet").GetEnded(), true)
	equal(t, "the attempt after Configure", s.configure("").GetNumber(), 1)
	equal(t, "log", readFile(t, s.dir+"/log"), "x=y  "+s.dir+"/new/work 0\noops\n")
}

func TestSignalAndRestart(t *testing.T) {
	s := newSandbox(t)
	signal := func() {
		_, err := s.Container.Signal(t.Context(), connect.NewRequest(&agentv1.SignalRequest{Signal: int32(syscall.SIGTERM)}))
		check(t, err)
	}
	_, err := s.Container.Wait(t.Context(), connect.NewRequest(&agentv1.WaitRequest{}))
	wantError(t, err, connect.CodeFailedPrecondition, "not been run")

	s.run(1, "sleep", "1000")
	equal(t, "the second attempt has ended", s.run(2, "sleep", "1000").GetEnded(), false)
	equal(t, "the attempt after a stale request", s.run(1, "true").GetNumber(), 2)
	signal()
	equal(t, "exit code", s.wait().GetExitCode(), 143)
	signal()
}

func TestCommandThatCannotStart(t *testing.T) {
	s := newSandbox(t)
	for name, content := range map[string]string{"orphan": "#!/no/such/shell", "garbage": "garbage"} {
		check(t, os.WriteFile(s.dir+"/"+name, []byte(content), 0o755))
	}
	for i, tc := range []struct {
		argv []string
		want string
	}{
		{nil, "no command"},
		{[]string{"no-such-program"}, `"no-such-program": executable file not found`},
		{[]string{"/no/such"}, `"/no/such": no such file`},
		{[]string{s.dir}, "is a directory"},
		{[]string{s.dir + "/passwd"}, "permission denied"},
		{[]string{s.dir + "/orphan"}, "interpreter"},
		{[]string{s.dir + "/garbage"}, "exec format error"},
	} {
		s.run(uint32(i+1), tc.argv...)
		if got := s.wait(); !got.GetEnded() || got.GetExitCode() != 128 || !strings.Contains(got.GetStartError(), tc.want) {
			t.Errorf("%q: got %v, want a start error with %q", tc.argv, got, tc.want)
		}
	}
}

func TestBadSessionIsRefused(t *testing.T) {
	s := newSandbox(t)
	for _, tc := range []struct {
		session *agentv1.SetSessionRequest
		code    connect.Code
		mention string
	}{
		{&agentv1.SetSessionRequest{User: "nemo"}, connect.CodeUnauthenticated, "nemo"},
		{&agentv1.SetSessionRequest{WorkingDir: "work"}, connect.CodeInvalidArgument, "absolute"},
		{&agentv1.SetSessionRequest{Env: map[string]string{"A=B": "c"}}, connect.CodeInvalidArgument, "A=B"},
	} {
		_, err := s.Container.SetSession(t.Context(), connect.NewRequest(tc.session))
		wantError(t, err, tc.code, tc.mention)
	}
}
