package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/processpb"
)

func stdin(pid uint32, text string) *connect.Request[processpb.SendInputRequest] {
	return as("", &processpb.SendInputRequest{Process: byPID(pid), Input: &processpb.ProcessInput{Input: &processpb.ProcessInput_Stdin{Stdin: []byte(text)}}})
}

func TestWhoAndWhere(t *testing.T) {
	const root, guest = "0 root root @/root", "4321 guest guest @/guest"
	for _, tc := range []struct {
		name, workingDir string
		env              []string
		session          *agentv1.SetSessionRequest
		user, cwd        string
		envs             map[string]string
		want             string // @ is the sandbox's directory.
	}{
		{name: "nothing set", want: root + " @/root "},
		{name: "a working directory of / means home", workingDir: "/", user: "guest", want: guest + " @/guest "},
		{name: "the container's directory", workingDir: "/usr", env: []string{"V=container"}, want: root + " /usr container"},
		{name: "the container's HOME is its own user's", env: []string{"HOME=/h"}, want: "0 root root /h @/root "},
		{name: "and no one else's", env: []string{"HOME=/h"}, user: "4321", want: guest + " @/guest "},
		{
			name: "the session outranks the container", workingDir: "/usr", env: []string{"V=container"},
			session: &agentv1.SetSessionRequest{User: "guest", WorkingDir: "/etc", Env: map[string]string{"V": "session"}},
			want:    guest + " /etc session",
		},
		{
			name:    "the call outranks the session",
			session: &agentv1.SetSessionRequest{User: "guest", WorkingDir: "/etc", Env: map[string]string{"V": "session"}},
			user:    "root", cwd: "~/../guest", envs: map[string]string{"V": "call"},
			want: root + " @/guest call",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newSandbox(t)
			if tc.session != nil {
				s.setSession(tc.session)
			}
			s.configure(tc.workingDir, tc.env...)
			req := script(`printf %s "$(id -u) $USER $LOGNAME $HOME $PWD $V" >/dev/stdout`)
			req.Process.Cwd, req.Process.Envs = &tc.cwd, tc.envs
			out, _ := s.start(as(tc.user, req)).finish(t)
			equal(t, "output", out, strings.ReplaceAll(tc.want, "@", s.dir))
		})
	}
}

func TestGroupsAndProcessLimit(t *testing.T) {
	s := newSandbox(t)
	for user, groups := range map[string]string{"root": s.sh("id -G"), "guest": fmt.Sprintln(guestGID, staffGID)} {
		events := s.start(as(user, script(`read _; id -G; awk '/Max processes/ {print $3, $4}' /proc/self/limits`)))
		_, err := s.Process.SendInput(t.Context(), stdin(events.pid, "\n"))
		check(t, err)
		out, _ := events.finish(t)
		equal(t, user+"'s groups and limits", out, groups+fmt.Sprintln(maxProcesses, maxProcesses))
	}
}

func TestBadStart(t *testing.T) {
	s := newSandbox(t)
	for _, tc := range []struct {
		user    string
		change  func(*processpb.StartRequest)
		code    connect.Code
		mention string
	}{
		{"nemo", func(*processpb.StartRequest) {}, connect.CodeUnauthenticated, "nemo"},
		{"", func(r *processpb.StartRequest) { r.Process = nil }, connect.CodeInvalidArgument, "no command"},
		{"", func(r *processpb.StartRequest) { r.Process.Cwd = new("/no/such") }, connect.CodeInvalidArgument, "/no/such"},
		{"", func(r *processpb.StartRequest) { r.Process.Cwd = new("/etc/passwd") }, connect.CodeInvalidArgument, "not a directory"},
		{"", func(r *processpb.StartRequest) { r.Process.Envs = map[string]string{"K": "\x00"} }, connect.CodeInvalidArgument, `"K"`},
		{"", func(r *processpb.StartRequest) { r.Process.Args[1] = strings.Repeat(" ", 4<<20) }, connect.CodeInvalidArgument, "too long"},
		{"", func(r *processpb.StartRequest) { r.Pty = &processpb.PTY{Size: &processpb.PTY_Size{Cols: 1 << 16}} }, connect.CodeInvalidArgument, "65535"},
	} {
		req := script("true")
		tc.change(req)
		_, err := follow(s.Process.Start(t.Context(), as(tc.user, req)))
		wantError(t, err, tc.code, tc.mention)
	}
}

func TestProcessOutlivesItsStream(t *testing.T) {
	s := newSandbox(t)
	req := script("head -c 30000000 /dev/zero; touch flooded; cat")
	req.Tag = new("job")
	ctx, leave := context.WithCancel(t.Context())
	first, err := follow(s.Process.Start(ctx, as("", req)))
	check(t, err)
	leave()
	first.Close()
	s.await("[ -e " + s.dir + "/root/flooded ]")

	list, err := s.Process.List(t.Context(), as("", &processpb.ListRequest{}))
	check(t, err)
	if got := list.Msg.GetProcesses(); len(got) != 1 || got[0].GetPid() != first.pid || got[0].GetTag() != "job" || got[0].GetConfig().GetCmd() != "sh" {
		t.Errorf("List = %v", got)
	}
	var followers []*eventStream
	for _, selector := range []*processpb.ProcessSelector{byPID(first.pid), {Selector: &processpb.ProcessSelector_Tag{Tag: "job"}}} {
		events, err := follow(s.Process.Connect(t.Context(), as("", &processpb.ConnectRequest{Process: selector})))
		check(t, err)
		followers = append(followers, events)
	}
	_, err = s.Process.SendInput(t.Context(), stdin(first.pid, "again"))
	check(t, err)
	_, err = s.Process.CloseStdin(t.Context(), as("", &processpb.CloseStdinRequest{Process: byPID(first.pid)}))
	check(t, err)
	for _, events := range followers {
		out, end := events.finish(t)
		equal(t, "output", strings.TrimLeft(out, "\x00"), "again")
		equal(t, "exited", end.GetExited(), true)
	}
	_, err = s.Process.SendInput(t.Context(), stdin(first.pid, "late"))
	wantError(t, err, connect.CodeNotFound, strconv.Itoa(int(first.pid)))
}

func TestSignalEndsWithMinusOne(t *testing.T) {
	s := newSandbox(t)
	req := script("sleep 1000; true")
	req.Stdin = new(false)
	events := s.start(as("", req))
	_, err := s.Process.SendInput(t.Context(), stdin(events.pid, "x"))
	wantError(t, err, connect.CodeFailedPrecondition, "without stdin")
	_, err = s.Process.SendSignal(t.Context(), as("", &processpb.SendSignalRequest{Process: byPID(events.pid)}))
	wantError(t, err, connect.CodeInvalidArgument, "SIGNAL_UNSPECIFIED")
	_, err = s.Process.SendSignal(t.Context(), as("", &processpb.SendSignalRequest{Process: byPID(events.pid), Signal: processpb.Signal_SIGNAL_SIGKILL}))
	check(t, err)
	if _, end := events.finish(t); end.GetExitCode() != -1 || end.GetExited() || end.GetError() != "signal: killed" {
		t.Errorf("end = %v", end)
	}
}

func TestDeadlineKills(t *testing.T) {
	s := newSandbox(t)
	req := as("", script("exec sleep 1000"))
	req.Header().Set("Connect-Timeout-Ms", "500")
	events := s.start(req)
	_, err := events.next()
	wantError(t, err, connect.CodeDeadlineExceeded, "")
	s.await(fmt.Sprintf("[ ! -e /proc/%d ]", events.pid))
}

func TestKeepalive(t *testing.T) {
	s := newSandbox(t)
	req := as("", script("exec cat"))
	req.Header().Set("Keepalive-Ping-Interval", "1")
	if event, err := s.start(req).next(); event.GetKeepalive() == nil {
		t.Errorf("got %v, %v; want a keepalive", event, err)
	}
}

func TestBackgroundChildNeitherHoldsTheStreamNorDies(t *testing.T) {
	s := newSandbox(t)
	out, _ := s.start(as("", script(`mkfifo go; (read _ <go; head -c 1000000 /dev/zero && touch survived) & echo started`))).finish(t)
	equal(t, "output", out, "started\n")
	s.sh("echo >" + s.dir + "/root/go")
	s.await("[ -e " + s.dir + "/root/survived ]")
}

func TestJSONOverBothProtocols(t *testing.T) {
	s := newSandbox(t)
	var http1, h2c http.Protocols
	http1.SetHTTP1(true)
	h2c.SetUnencryptedHTTP2(true)
	for _, protocols := range []*http.Protocols{&http1, &h2c} {
		s.Process = processpb.NewProcessClient(&http.Client{Transport: &http.Transport{Protocols: protocols}}, s.url, connect.WithProtoJSON())
		out, end := s.start(as("", script("echo hello; exit 7"))).finish(t)
		equal(t, protocols.String(), out+end.GetStatus(), "hello\nexit status 7")
	}
	status, _ := s.call("GET", "/health", nil)
	equal(t, "health", status, http.StatusNoContent)
}
