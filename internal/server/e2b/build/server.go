package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/processpb"
)

const (
	// startTag marks the process of a template's start command.
	startTag = "start-command"

	readyLimit    = 5 * time.Minute
	readyInterval = 100 * time.Millisecond
)

// startServer runs the start command, and returns once the ready command has succeeded.
func (j *job) startServer(ctx context.Context) error {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if j.commands.Start != "" {
		j.log.say("info", "Starting: %.200s", j.commands.Start)
		wait, err := command{args: loginShell(j.commands.Start), tag: startTag, log: j.log}.start(ctx, j.agent)
		if err != nil {
			return fmt.Errorf("the start command failed: %w", err)
		}
		following.Go(func() {
			// One that succeeds has left its server in the background.
			if err := wait(); err != nil {
				stop(fmt.Errorf("the start command failed: %w", err))
			}
		})
	}
	if j.commands.Ready == "" {
		return nil
	}
	j.log.say("info", "Waiting for: %.200s", j.commands.Ready)
	defer time.AfterFunc(readyLimit, func() { stop(fmt.Errorf("the ready command did not succeed within %v", readyLimit)) }).Stop()
	for told := ""; ; time.Sleep(readyInterval) {
		err := command{args: loginShell(j.commands.Ready)}.run(ctx, j.agent)
		if _, notYet := errors.AsType[*exitError](err); ctx.Err() != nil || !notYet {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err.Error() != told {
			told = err.Error()
			j.log.output([]byte("Not ready yet, " + told))
		}
	}
}

// stopServer ends the start command of the template that a build starts from, to free its ports.
func (j *job) stopServer(ctx context.Context) error {
	server := &processpb.ProcessSelector{Selector: &processpb.ProcessSelector_Tag{Tag: startTag}}
	stream, err := j.agent.Process.Connect(ctx, connect.NewRequest(&processpb.ConnectRequest{Process: server}))
	if err != nil {
		return err
	}
	defer stream.Close()
	if stream.Receive() {
		_, err = j.agent.Process.SendSignal(ctx, connect.NewRequest(&processpb.SendSignalRequest{Process: server, Signal: processpb.Signal_SIGNAL_SIGKILL}))
		for err == nil && stream.Receive() && stream.Msg().GetEvent().GetEnd() == nil {
			continue
		}
	}
	if err = cmp.Or(err, stream.Err()); connect.CodeOf(err) == connect.CodeNotFound {
		return nil
	}
	return err
}
