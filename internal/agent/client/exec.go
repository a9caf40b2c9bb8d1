package agentclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/wire"
)

// killTimeout bounds the effort to kill a command that is given up, in a sandbox that may be frozen.
const killTimeout = 2 * time.Second

const lastSignal = 64

// Size is a terminal's size in characters.
type Size = struct{ Width, Height uint16 }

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
	// Session, if not nil, runs it as E2B's SDKs would instead.
	Session *Session
}

// Session gives a command the session's directory and environment.
type Session struct {
	// User is the session's if it is empty.
	User string
	// Tag is a name by which later calls can select the process.
	Tag string
	// Started, if not nil, is called once the command has begun. It is then left running if Exec gives up.
	Started func()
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

	exitCode, err = c.exec(ctx, call, giveUp, hangUp, cmd)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return exitCode, err
}

func (c *Client) exec(ctx, call context.Context, giveUp context.CancelCauseFunc, hangUp func(), cmd Command) (int, error) {
	stream, err := c.Process.Start(call, cmd.request())
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if !stream.Receive() {
		return 0, cmp.Or(stream.Err(), io.ErrUnexpectedEOF)
	}
	process := &processpb.ProcessSelector{Selector: &processpb.ProcessSelector_Pid{Pid: stream.Msg().GetEvent().GetStart().GetPid()}}
	stop := func() { c.stop(call, process, cmd) }
	if cmd.Session != nil && cmd.Session.Started != nil {
		cmd.Session.Started()
		stop = hangUp
	}
	defer context.AfterFunc(ctx, stop)()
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
	// In a session, the agent gives a signal by its name alone.
	for sig := syscall.Signal(1); end.GetExitCode() < 0 && sig <= lastSignal; sig++ {
		if end.GetStatus() == "signal: "+sig.String() {
			return 128 + int(sig), nil
		}
	}
	return int(end.GetExitCode()), nil
}

// stop ends a command that was given up. It fails only if that has ended or is out of reach.
//
// An upload is never killed, which would leave its draft behind. Its receiver knows where the content
// ends, and discards what is cut short. So the agent's own program just has its input closed.
func (c *Client) stop(ctx context.Context, process *processpb.ProcessSelector, cmd Command) {
	if cmd.Args[0] == Path && cmd.Stdin != nil && !cmd.TTY {
		_, _ = c.Process.CloseStdin(ctx, connect.NewRequest(&processpb.CloseStdinRequest{Process: process}))
		return
	}
	_, _ = c.Process.SendSignal(ctx, connect.NewRequest(&processpb.SendSignalRequest{Process: process, Signal: processpb.Signal_SIGNAL_SIGKILL}))
}

func (cmd Command) request() *connect.Request[processpb.StartRequest] {
	req := connect.NewRequest(&processpb.StartRequest{
		Process: &processpb.ProcessConfig{Cmd: cmd.Args[0], Args: cmd.Args[1:]},
		Stdin:   new(cmd.Stdin != nil),
	})
	if s := cmd.Session; s == nil {
		req.Header().Set(wire.ExecHeader, "true")
	} else {
		(&http.Request{Header: req.Header()}).SetBasicAuth(s.User, "")
		if s.Tag != "" {
			req.Msg.Tag = &s.Tag
		}
	}
	if cmd.TTY {
		var size Size
		select {
		case size = <-cmd.Resize:
		default:
		}
		req.Msg.Pty = ptyOf(size)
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

// endOfTransmission is Ctrl-D, by which a terminal's input ends.
const endOfTransmission = 4

// feed streams the command's input and then ends it. It fails only if reading does: a command
// may stop taking input when it likes, and its own stream tells if the agent is lost.
func (c *Client) feed(ctx context.Context, process *processpb.ProcessSelector, cmd Command) error {
	stream := c.Process.StreamInput(ctx)
	send := func(chunk []byte) error {
		input := &processpb.ProcessInput{Input: &processpb.ProcessInput_Stdin{Stdin: chunk}}
		if cmd.TTY {
			input.Input = &processpb.ProcessInput_Pty{Pty: chunk}
		}
		return stream.Send(&processpb.StreamInputRequest{Event: &processpb.StreamInputRequest_Data{Data: &processpb.StreamInputRequest_DataEvent{Input: input}}})
	}

	sendErr := stream.Send(&processpb.StreamInputRequest{Event: &processpb.StreamInputRequest_Start{Start: &processpb.StreamInputRequest_StartEvent{Process: process}}})
	err := sendErr
	if err == nil {
		err = gather(cmd.Stdin, func(chunk []byte) error {
			sendErr = send(chunk)
			return sendErr
		})
	}
	if err == nil && cmd.TTY {
		_ = send([]byte{endOfTransmission})
	}
	// The reply comes once all input is written, so closing cannot overtake it.
	_, streamErr := stream.CloseAndReceive()
	if sendErr != nil {
		return nil //nolint:nilerr // The command takes no more.
	} else if err != nil {
		return err
	}
	if streamErr == nil && !cmd.TTY {
		_, _ = c.Process.CloseStdin(ctx, connect.NewRequest(&processpb.CloseStdinRequest{Process: process}))
	}
	return nil
}

func (c *Client) resize(ctx context.Context, process *processpb.ProcessSelector, sizes <-chan Size) {
	for {
		select {
		case size, ok := <-sizes:
			if !ok {
				return
			}
			// A size that misses the command's end is of no use to anyone.
			_, _ = c.Process.Update(ctx, connect.NewRequest(&processpb.UpdateRequest{Process: process, Pty: ptyOf(size)}))
		case <-ctx.Done():
			return
		}
	}
}

func ptyOf(s Size) *processpb.PTY {
	return &processpb.PTY{Size: &processpb.PTY_Size{Cols: uint32(s.Width), Rows: uint32(s.Height)}}
}
