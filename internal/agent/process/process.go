package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

// process is a child that callers can follow, feed and signal.
type process struct {
	*spawn.Piped
	request *processpb.StartRequest
	output  broadcast
	// finished is closed once the process has ended and its followers have all of its output.
	finished chan struct{}
	// writing is a lock on input that can be waited for under a context.
	writing chan struct{}
}

func start(spawner *spawn.Spawner, spec spawn.Spec, req *processpb.StartRequest) (p *process, err error) {
	p = &process{request: req, finished: make(chan struct{}), writing: make(chan struct{}, 1)}
	if req.Pty == nil {
		p.Piped, err = spawner.StartPiped(spec, req.Stdin == nil || req.GetStdin())
		return p, err
	}
	size, err := winsize(req.GetPty())
	if err != nil {
		return nil, err
	}
	p.Piped, err = spawner.StartTerminal(spec, size)
	return p, err
}

// relay publishes the process's output until it has ended.
func (p *process) relay() {
	type data = processpb.ProcessEvent_DataEvent
	publish := func(d *data) { p.output.publish(&processpb.ProcessEvent{Event: &processpb.ProcessEvent_Data{Data: d}}) }
	stdout := func(b []byte) {
		publish(&data{Output: &processpb.ProcessEvent_DataEvent_Stdout{Stdout: bytes.Clone(b)}})
	}
	stderr := func(b []byte) {
		publish(&data{Output: &processpb.ProcessEvent_DataEvent_Stderr{Stderr: bytes.Clone(b)}})
	}
	newline := "\n"
	if p.Terminal != nil {
		stdout = func(b []byte) { publish(&data{Output: &processpb.ProcessEvent_DataEvent_Pty{Pty: bytes.Clone(b)}}) }
		stderr, newline = stdout, "\r\n"
	}
	p.Relay(stdout, stderr)
	if kills := p.OOMKills(); kills != "" {
		stderr([]byte("paddock: " + kills + newline))
	}
}

// write gives the process input, waiting for as long as it does not read and ctx allows.
func (p *process) write(ctx context.Context, input *processpb.ProcessInput) error {
	var f *os.File
	var data []byte
	switch in := input.GetInput().(type) {
	case *processpb.ProcessInput_Stdin:
		if f, data = p.Stdin, in.Stdin; f == nil {
			return wire.Errorf(connect.CodeFailedPrecondition, "process %d was started without stdin, or on a terminal", p.PID)
		}
	case *processpb.ProcessInput_Pty:
		if f, data = p.Terminal, in.Pty; f == nil {
			return p.errNoTerminal()
		}
	default:
		return wire.Errorf(connect.CodeInvalidArgument, "input has neither stdin nor pty")
	}

	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = f.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	_, err := f.Write(data)
	if !stop() {
		<-interrupted
		_ = f.SetWriteDeadline(time.Time{})
		return ctx.Err()
	}
	if errors.Is(err, os.ErrClosed) || errors.Is(err, syscall.EPIPE) {
		return wire.Errorf(connect.CodeFailedPrecondition, "the input of process %d is closed", p.PID)
	}
	return err
}

func (p *process) errNoTerminal() error {
	return wire.Errorf(connect.CodeFailedPrecondition, "process %d has no terminal", p.PID)
}

// end describes how the process ended. E2B reports death by a signal as -1, and a shell does not.
// Running out of memory is 137 for both, by which callers know it.
func (p *process) end(shellCodes bool) *processpb.ProcessEvent_EndEvent {
	status := p.Wait()
	end := &processpb.ProcessEvent_EndEvent{
		ExitCode: int32(status.ExitStatus()),
		Exited:   status.Exited(),
		Status:   fmt.Sprintf("exit status %d", status.ExitStatus()),
	}
	if status.Signaled() {
		end.Status = "signal: " + status.Signal().String()
	}
	end.Status = cmp.Or(p.OOMKilled(), end.Status)
	if shellCodes || p.OOMKilled() != "" {
		end.ExitCode = int32(p.ExitCode())
	}
	if end.ExitCode != 0 {
		end.Error = &end.Status
	}
	return end
}

// winsize reads a terminal's size. One that is not given is the customary 80 by 24.
func winsize(pty *processpb.PTY) (unix.Winsize, error) {
	cols, rows := pty.GetSize().GetCols(), pty.GetSize().GetRows()
	switch {
	case max(cols, rows) > 0xffff:
		return unix.Winsize{}, wire.Errorf(connect.CodeInvalidArgument, "a terminal of %d by %d is past the limit of 65535", cols, rows)
	case cols == 0 && rows == 0:
		return unix.Winsize{Col: 80, Row: 24}, nil
	}
	return unix.Winsize{Col: uint16(cols), Row: uint16(rows)}, nil
}
