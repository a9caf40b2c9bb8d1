package agent_test

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/processpb"
)

// workers returns a sandbox that has the program "work NAME", which writes its pid to NAME and sleeps.
func workers(t *testing.T) *sandbox {
	s := newSandbox(t)
	check(t, os.WriteFile(s.dir+"/work", []byte("#!/bin/sh\necho $$ >$1; exec sleep 100"), 0o755))
	s.configure(s.dir, "PATH=/usr/bin:/bin:"+s.dir)
	return s
}

func isRunning(name string) string { return `grep -qs '^State:.[^Z]' /proc/$(cat ` + name + `)/status` }

func (s *sandbox) signal(pid uint32, sig processpb.Signal) {
	s.t.Helper()
	_, err := s.Process.SendSignal(s.t.Context(), as("", &processpb.SendSignalRequest{Process: byPID(pid), Signal: sig}))
	check(s.t, err)
}

func TestEndingACommandEndsAllItsWork(t *testing.T) {
	const command = `setsid --fork work daemon; (timeout 100 work orphan &); setsid --wait work session & timeout 100 work group; touch went-on`
	const started = "[ -s daemon -a -s orphan -a -s session -a -s group ]"
	bySignal := func(sig processpb.Signal) func(*sandbox) {
		return func(s *sandbox) {
			events := s.start(as("", script(command)))
			s.await(started)
			s.signal(events.pid, sig)
			events.finish(s.t)
		}
	}
	for name, runAndEnd := range map[string]func(*sandbox){
		"SIGKILL": bySignal(processpb.Signal_SIGNAL_SIGKILL),
		"SIGTERM": bySignal(processpb.Signal_SIGNAL_SIGTERM),
		"a deadline": func(s *sandbox) {
			req := as("", script(command))
			req.Header().Set("Connect-Timeout-Ms", "2000")
			_, err := s.start(req).next()
			wantError(s.t, err, connect.CodeDeadlineExceeded, "")
		},
		"a caller that gives up": func(s *sandbox) {
			ctx, giveUp := context.WithCancel(s.t.Context())
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				_, _ = s.Exec(ctx, agentclient.Command{Args: []string{"sh", "-c", command}})
			}()
			s.await(started)
			giveUp()
			<-ended
		},
		"the runtime's timeout": func(s *sandbox) {
			s.call("POST", "/runtime/execute", strings.NewReader(`{"command": "cd ..; `+command+`", "timeout_seconds": 2}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := workers(t)
			runAndEnd(s)
			s.sh(started)
			for _, work := range []string{"group", "session", "orphan"} {
				s.await("! " + isRunning(work))
			}
			s.sh(isRunning("daemon") + " && kill $(cat daemon) && [ ! -e went-on ]")
		})
	}
}

func TestKillingATerminalHangsUpOnItsJobs(t *testing.T) {
	s := workers(t)
	req := script(`set -m; work job & nohup work immune >/dev/null 2>&1 & nohup work foreground >/dev/null 2>&1; true`)
	req.Pty = &processpb.PTY{}
	events := s.start(as("", req))
	s.await("[ -s job -a -s immune -a -s foreground ]")
	s.signal(events.pid, processpb.Signal_SIGNAL_SIGKILL)
	s.sh("! " + isRunning("foreground"))
	s.await("! " + isRunning("job"))
	s.sh(isRunning("immune") + " && kill $(cat immune)")
}

func TestOnlyTheNodeEndsAnIdleCommand(t *testing.T) {
	s, _, _ := startInit(t, nil)
	s.configure("/", "PATH=/nowhere")
	s.run(1, "sleep", "infinity")
	s.configure("/")
	// The agent's namespace of pids is its own, so this reaches nothing else.
	equal(t, "the processes that kill found", s.sh("[ $PPID = 1 ] && { kill -9 -1 2>/dev/null && echo some || echo none; }"), "none\n")
	equal(t, "the attempt has ended", s.configure("/").GetEnded(), false)

	_, err := s.Container.Signal(t.Context(), connect.NewRequest(&agentv1.SignalRequest{Signal: int32(syscall.SIGTERM)}))
	check(t, err)
	equal(t, "exit code", s.wait().GetExitCode(), 143)
}

func TestARemovedWorkingDirectoryIsMadeAgain(t *testing.T) {
	s := newSandbox(t)
	s.configure(s.dir + "/project")
	s.sh("rmdir $PWD")
	equal(t, "directory", s.sh("pwd"), s.dir+"/project\n")
}
