package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"
	"k8s.io/apimachinery/pkg/util/wait"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/kube"
)

const (
	// startTag marks the process of a template's start command.
	startTag = "start-command"

	readyTimeout  = 5 * time.Minute
	readyInterval = 100 * time.Millisecond
)

// startServer runs the start command, and returns once the ready command has succeeded.
func (j *job) startServer(ctx context.Context) error {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if script := j.commands.StartCommand; script != "" {
		j.log.printf("info", "Starting: %.200s", script)
		started := make(chan struct{})
		following.Go(func() {
			// One that succeeds has left its server in the background.
			if err := j.shell(ctx, script, agentclient.Session{Tag: startTag, Started: func() { close(started) }}, j.log.output); err != nil {
				stop(fmt.Errorf("the start command failed: %w", err))
			}
		})
		select {
		case <-started:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if j.commands.ReadyCommand == "" {
		return nil
	}
	j.log.printf("info", "Waiting for: %.200s", j.commands.ReadyCommand)
	defer time.AfterFunc(readyTimeout, func() { stop(fmt.Errorf("the ready command did not succeed within %v", readyTimeout)) }).Stop()
	logged := &exitError{}
	notYet := func(err error) bool {
		exit, ok := errors.AsType[*exitError](err)
		if ok && (exit.code != logged.code || !bytes.Equal(exit.tail, logged.tail)) {
			logged = exit
			j.log.output([]byte("Not ready yet, " + exit.Error()))
		}
		return ok
	}
	err := kube.Retry(ctx, wait.Backoff{Duration: readyInterval}, notYet, func(ctx context.Context) error {
		return j.shell(ctx, j.commands.ReadyCommand, agentclient.Session{}, nil)
	})
	return cmp.Or(context.Cause(ctx), err)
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
