package agentclient

import (
	"context"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/processpb"
)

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
			_, _ = c.Process.Update(ctx, connect.NewRequest(&processpb.UpdateRequest{Process: process, Pty: size.pty()}))
		case <-ctx.Done():
			return
		}
	}
}

func (s Size) pty() *processpb.PTY {
	return &processpb.PTY{Size: &processpb.PTY_Size{Cols: uint32(s.Width), Rows: uint32(s.Height)}}
}
