package build

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"connectrpc.com/connect"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/processpb"
)

const bash = "/bin/bash"

// execute runs one of the build's own commands, as root.
func execute(ctx context.Context, agent *agentclient.Client, cmd agentclient.Command) error {
	var stderr tail
	cmd.Stderr = &stderr
	code, err := agent.Exec(ctx, cmd)
	if err == nil && code != 0 {
		err = &exitError{code, stderr}
	}
	return err
}

// command is a program to run with the session's directory and environment.
type command struct {
	args []string
	// user is the session's if it is empty.
	user string
	tag  string
	// log and stdout, which gets that stream as it comes, may be nil.
	log    *buildLog
	stdout func([]byte)
}

// loginShell runs a script as the SDK's commands.run does.
func loginShell(script string) []string { return []string{bash, "-l", "-c", script} }

// start returns once the command has begun. wait follows it to its end, or to that of ctx, which
// leaves it running. ctx must have no deadline, at which the agent would kill the command.
func (c command) start(ctx context.Context, agent *agentclient.Client) (wait func() error, err error) {
	req := connect.NewRequest(&processpb.StartRequest{Process: &processpb.ProcessConfig{Cmd: c.args[0], Args: c.args[1:]}, Stdin: new(false)})
	if c.tag != "" {
		req.Msg.Tag = &c.tag
	}
	if c.user != "" {
		(&http.Request{Header: req.Header()}).SetBasicAuth(c.user, "")
	}
	stream, err := agent.Process.Start(ctx, req)
	if err != nil {
		return nil, err
	}
	if !stream.Receive() {
		defer stream.Close()
		return nil, cmp.Or(stream.Err(), io.ErrUnexpectedEOF)
	}
	return func() error {
		defer stream.Close()
		var last tail
		emit := func(line []byte) {
			fmt.Fprintf(&last, "%s\n", line)
			if c.log != nil {
				c.log.output(line)
			}
		}
		stdout, stderr := lines{emit: emit}, lines{emit: emit}
		for stream.Receive() {
			event := stream.Msg().GetEvent()
			if c.stdout != nil {
				c.stdout(event.GetData().GetStdout())
			}
			stdout.add(event.GetData().GetStdout())
			stderr.add(event.GetData().GetStderr())
			if end := event.GetEnd(); end != nil {
				stdout.flush()
				stderr.flush()
				if end.GetExitCode() != 0 {
					return &exitError{int(end.GetExitCode()), last}
				}
				return nil
			}
		}
		return fmt.Errorf("the build's sandbox was lost, as when it runs out of memory: %w", cmp.Or(stream.Err(), io.ErrUnexpectedEOF))
	}, nil
}

func (c command) run(ctx context.Context, agent *agentclient.Client) error {
	wait, err := c.start(ctx, agent)
	if err != nil {
		return err
	}
	return wait()
}
