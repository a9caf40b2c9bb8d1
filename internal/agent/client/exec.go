package agentclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/wire"
)

// killTimeout bounds the effort to kill a command that is given up, in a sandbox that may be frozen.
const killTimeout = 2 * time.Second

// Size is a terminal's size in characters.
type Size struct {
	Width, Height uint16
}

// Command is a program to run with the container's own user and working directory.
type Command struct {
	Args []string
	// Stdin may be nil. A Read that is under way when the command ends may outlast Exec.
	Stdin io.Reader
	// Stdout and Stderr may be nil, to discard. With TTY, all output goes to Stdout.
	Stdout, Stderr io.Writer
	TTY            bool
	// Resize gives the terminal's sizes. One that is waiting already is its first.
	Resize <-chan Size
}

// Exec runs a command and returns its exit code, which is 128 plus the signal's number if one
// killed it. An error means that it did not start or that its end was not seen. If ctx ends first,
// or its input or output fails, it is killed with all that it has started.
func (c *Client) Exec(ctx context.Context, cmd Command) (exitCode int, err error) {
	if len(cmd.Args) == 0 {
		return 0, errors.New("no command was given")
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// The call outlives ctx for long enough to learn the pid, and to see the command killed.
	call, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(killTimeout, hangUp) })()

	exitCode, err = c.exec(ctx, call, giveUp, cmd)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return exitCode, err
}

func (c *Client) exec(ctx, call context.Context, giveUp context.CancelCauseFunc, cmd Command) (int, error) {
	stream, err := c.Process.Start(call, cmd.request())
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if !stream.Receive() {
		return 0, cmp.Or(stream.Err(), io.ErrUnexpectedEOF)
	}
	process := &processpb.ProcessSelector{Selector: &processpb.ProcessSelector_Pid{Pid: stream.Msg().GetEvent().GetStart().GetPid()}}
	defer context.AfterFunc(ctx, func() {
		// If this fails, the command has ended or is out of reach.
		_, _ = c.Process.SendSignal(call, connect.NewRequest(&processpb.SendSignalRequest{Process: process, Signal: processpb.Signal_SIGNAL_SIGKILL}))
	})()
	if cmd.Stdin != nil {
		go func() {
			if err := c.feed(ctx, process, cmd); err != nil {
				giveUp(fmt.Errorf("reading the command's input: %w", err))
			}
		}()
	}
	if cmd.TTY && cmd.Resize != nil {
		go c.resize(ctx, process, cmd.Resize)
	}

	var end *processpb.ProcessEvent_EndEvent
	for stream.Receive() { // To the stream's own end, so that its connection can be used again.
		event := stream.Msg().GetEvent()
		end = cmp.Or(end, event.GetEnd())
		if ctx.Err() == nil {
			if err := cmd.write(event.GetData()); err != nil {
				giveUp(fmt.Errorf("writing the command's output: %w", err))
			}
		}
	}
	if end == nil {
		return 0, fmt.Errorf("lost track of %q: %w", cmd.Args[0], cmp.Or(stream.Err(), io.ErrUnexpectedEOF))
	}
	return int(end.GetExitCode()), nil
}

func (cmd Command) request() *connect.Request[processpb.StartRequest] {
	req := connect.NewRequest(&processpb.StartRequest{
		Process: &processpb.ProcessConfig{Cmd: cmd.Args[0], Args: cmd.Args[1:]},
		Stdin:   new(cmd.Stdin != nil),
	})
	req.Header().Set(wire.ExecHeader, "true")
	if cmd.TTY {
		var size Size
		select {
		case size = <-cmd.Resize:
		default:
		}
		req.Msg.Pty = size.pty()
	}
	return req
}

func (cmd Command) write(data *processpb.ProcessEvent_DataEvent) error {
	var w io.Writer
	var chunk []byte
	switch out := data.GetOutput().(type) {
	case *processpb.ProcessEvent_DataEvent_Stdout:
		w, chunk = cmd.Stdout, out.Stdout
	case *processpb.ProcessEvent_DataEvent_Pty:
		w, chunk = cmd.Stdout, out.Pty
	case *processpb.ProcessEvent_DataEvent_Stderr:
		w, chunk = cmd.Stderr, out.Stderr
	}
	if w == nil {
		return nil
	}
	_, err := w.Write(chunk)
	return err
}
