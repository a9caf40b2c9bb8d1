package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/node/delay"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/podenv"
)

// container keeps one container's command running through its agent. The agent remembers its latest
// attempt, so a new sandbox, a restored one and an adopted one are all handled alike.
type container struct {
	r     *run
	spec  *corev1.Container
	role  role
	image *image.Image
	agent *agentclient.Client

	outOfTheWay signal        // the next init container may start
	done        chan struct{} // closed when keep returns
}

func newContainer(r *run, spec *corev1.Container, role role, img *image.Image, port uint16) *container {
	return &container{
		r: r, spec: spec, role: role, image: img, outOfTheWay: newSignal(), done: make(chan struct{}),
		agent: agentclient.New(func(ctx context.Context) (net.Conn, error) { return r.dial(ctx, port) }),
	}
}

// keep runs the command, again and again if its restart policy says so, while it is wanted.
func (c *container) keep(wanted context.Context) {
	defer close(c.done)
	for failures := 0; ; failures++ {
		status := c.status()
		if end := status.State.Terminated; end != nil {
			if end.ExitCode == 0 {
				c.outOfTheWay.fire()
			}
			return
		}
		began := time.Now()
		end, err := c.attempt(wanted, status)
		if err != nil {
			return
		}
		if time.Since(began) > backoffReset {
			failures = 0
		}
		again := wanted.Err() == nil && restarts(c.r.w.current(), c.spec, end.ExitCode)
		c.exited(end, again, delay.Backoff(failures, maxBackoff))
		if again && !delay.Sleep(wanted, delay.Backoff(failures, maxBackoff)) {
			return
		}
	}
}

// attempt sees one run of the command to its end, starting it unless it has been started.
func (c *container) attempt(wanted context.Context, status corev1.ContainerStatus) (corev1.ContainerStateTerminated, error) {
	began := adopted
	if status.State.Running == nil {
		argv, latest, err := c.configure(wanted)
		if err != nil {
			return corev1.ContainerStateTerminated{}, err
		}
		began = restored
		if seen := status.LastTerminationState.Terminated != nil; latest == nil || latest.GetEnded() && seen {
			began = fresh
			if latest, err = c.start(wanted, argv, latest.GetNumber()+1, seen); err != nil {
				return corev1.ContainerStateTerminated{}, err
			}
		}
		if latest.GetEnded() {
			c.r.w.update(func(s *state) { s.count(c.spec.Name) })
			return c.ending(latest), nil
		}
		c.r.w.update(func(s *state) {
			s.start(c.spec.Name, time.Now())
			s.edit(c.spec.Name, func(status *corev1.ContainerStatus) { c.assumeHealth(status, began) })
		})
	}

	running, stopWatching := context.WithCancel(wanted)
	var watchers sync.WaitGroup
	watchers.Go(func() { c.watchHealth(running, began) })
	reply, err := call(c.r.alive, c, c.agent.Container.Wait, &agentv1.WaitRequest{})
	stopWatching()
	watchers.Wait()
	return c.ending(reply.GetAttempt()), err
}

// beginning is how a running command came to be running.
type beginning int

const (
	fresh    beginning = iota // this daemon has just started it
	restored                  // it was running in the snapshot
	adopted                   // an earlier daemon had it
)

// configure gives the agent the container's environment, and waits for whatever that lacks.
func (c *container) configure(wanted context.Context) (argv []string, latest *agentv1.Attempt, err error) {
	w := c.r.w
	var env []string
	for failures := 1; ; failures++ {
		if env, err = w.environment(wanted, w.current(), c.spec, c.image, c.r.ip); err == nil {
			argv, err = podenv.Command(c.spec, c.image.Config.Entrypoint, c.image.Config.Cmd, env)
		}
		if err == nil {
			break
		}
		if wanted.Err() == nil {
			w.warn("Failed", err.Error())
			w.update(func(s *state) { s.waitFor(c.spec.Name, waitingReason(reasonConfigFailed, err), err.Error()) })
		}
		if !delay.Sleep(wanted, delay.Backoff(failures, maxConfigBackoff)) {
			return nil, nil, wanted.Err()
		}
	}
	reply, err := call(wanted, c, c.agent.Container.Configure, &agentv1.ConfigureRequest{
		Env: env, WorkingDir: cmp.Or(c.spec.WorkingDir, c.image.Config.WorkingDir, "/"),
	})
	return argv, reply.GetAttempt(), err
}

// maxConfigBackoff is how long a container may go on waiting for a Secret that now exists.
const maxConfigBackoff = 4 * time.Second

func (c *container) start(wanted context.Context, argv []string, number uint32, again bool) (*agentv1.Attempt, error) {
	if log, err := c.r.w.log(c.spec.Name); err == nil && again {
		log.Restart()
	}
	reply, err := call(wanted, c, c.agent.Container.Run, &agentv1.RunRequest{Attempt: number, Argv: argv})
	if err == nil && reply.GetAttempt().GetStartError() == "" {
		c.r.w.note("Started", "Started container "+c.spec.Name)
	}
	return reply.GetAttempt(), err
}

func (c *container) ending(attempt *agentv1.Attempt) corev1.ContainerStateTerminated {
	end := corev1.ContainerStateTerminated{ExitCode: attempt.GetExitCode(), Reason: reasonError, FinishedAt: seconds(time.Now())}
	switch {
	case attempt.GetStartError() != "":
		end.ExitCode, end.Reason, end.Message = exitStartFailed, reasonStartError, attempt.GetStartError()
	case end.ExitCode == 0:
		end.Reason = reasonCompleted
	case attempt.GetOutOfMemory() != "":
		end.Reason, end.Message = reasonOutOfMemory, attempt.GetOutOfMemory()
	case end.ExitCode == exitKilled:
		if err := c.r.w.outOfMemory(); err != nil {
			end.Reason, end.Message = reasonOutOfMemory, err.Error()
		}
	}
	return end
}

func (c *container) exited(end corev1.ContainerStateTerminated, again bool, wait time.Duration) {
	w := c.r.w
	if log, err := w.log(c.spec.Name); err == nil {
		log.End()
	}
	if end.Message == "" && !w.deleted.fired() {
		end.Message = c.lastWords(end.ExitCode)
	}
	if again && wait > 0 {
		w.warn("BackOff", describeEnd(c.spec.Name, end))
	}
	w.updateForGood(func(s *state) {
		if again && c.role == app {
			s.loseProcesses(c.spec.Name, end)
		}
		s.exit(c.spec.Name, end, again, wait)
	})
}

// stop runs the preStop hook, signals the command, and waits for keep to return or ctx to end.
func (c *container) stop(ctx context.Context) {
	if c.status().State.Running == nil {
		return
	}
	c.askToStop(ctx)
	select {
	case <-c.done:
	case <-ctx.Done():
	}
}

func (c *container) askToStop(ctx context.Context) {
	if hooks := c.spec.Lifecycle; hooks != nil && hooks.PreStop != nil {
		if err := c.target().Hook(ctx, hooks.PreStop); err != nil {
			c.r.w.warn("FailedPreStopHook", fmt.Sprintf("container %s: %v", c.spec.Name, err))
		}
	}
	c.signal(ctx, cmp.Or(unix.SignalNum(c.image.Config.StopSignal), unix.SIGTERM))
}

func (c *container) signal(ctx context.Context, signal unix.Signal) {
	// A signal that cannot be sent is overtaken by the end of the sandbox.
	_, _ = call(ctx, c, c.agent.Container.Signal, &agentv1.SignalRequest{Signal: int32(signal)})
}

func (c *container) status() corev1.ContainerStatus {
	c.r.w.mu.Lock()
	defer c.r.w.mu.Unlock()
	return c.r.w.state.containers[c.spec.Name]
}

// call repeats a request until the agent answers or ctx ends. Only an agent that keeps refusing
// connections is given up on, with its sandbox: a broken connection is no reason to lose memory.
func call[Request, Reply any](ctx context.Context, c *container, method func(context.Context, *connect.Request[Request]) (*connect.Response[Reply], error), request *Request) (*Reply, error) {
	const pause, patience = 100 * time.Millisecond, 20
	for refusals := 0; ; {
		reply, err := method(ctx, connect.NewRequest(request))
		if err == nil {
			return reply.Msg, nil
		}
		if connect.IsWireError(err) {
			c.r.w.warn("Failed", fmt.Sprintf("container %s: %v", c.spec.Name, err))
			delay.Sleep(ctx, maxConfigBackoff)
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			if refusals++; refusals == patience {
				c.r.end(fmt.Errorf("the agent of container %s has ended", c.spec.Name))
			}
		}
		if !delay.Sleep(ctx, pause) {
			return nil, ctx.Err()
		}
	}
}
