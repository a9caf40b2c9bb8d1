package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/podenv"
)

// container runs one container's command through its agent, in tasks. The agent remembers its latest
// attempt, so a new sandbox, a restored one and an adopted one are all handled alike.
type container struct {
	*sandbox
	spec  *corev1.Container
	role  role
	image *image.Image
	agent *agentclient.Client
}

// letsNextStart reports whether an init container has done what those after it wait for.
func (c *container) letsNextStart(s *state) bool {
	status := s.containers[c.spec.Name]
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 || c.role == sidecar && isTrue(status.Started)
}

// runOnce sees one run of the command to its end, starting it unless it has been started. It fails
// only if wanted ends before the start, or the sandbox before the end.
func (c *container) runOnce(wanted context.Context, status corev1.ContainerStatus) (corev1.ContainerStateTerminated, error) {
	began := adopted
	if status.State.Running == nil {
		argv, latest, err := c.configure(wanted)
		if err != nil {
			return corev1.ContainerStateTerminated{}, err
		}
		began = restored
		seen := status.LastTerminationState.Terminated != nil
		startsAnew := latest == nil || latest.GetEnded() && seen
		if pod := c.w.current().pod; (latest == nil || !startsAnew) && c.spec.Name == pod.Spec.Containers[0].Name {
			if err := finishRestore(wanted, c.agent, pod, c.record); err != nil {
				c.w.warn("Failed", err.Error())
			}
		}
		if startsAnew {
			began = fresh
			if latest, err = c.start(wanted, argv, latest.GetNumber()+1, seen); err != nil {
				return corev1.ContainerStateTerminated{}, err
			}
		}
		if latest.GetEnded() {
			c.w.update(func(s *state) { s.count(c.spec.Name) })
			return c.termination(latest), nil
		}
		c.w.update(func(s *state) {
			s.start(c.spec.Name, time.Now())
			s.edit(c.spec.Name, func(status *corev1.ContainerStatus) { c.assumeHealth(status, began) })
		})
	}

	running, stopWatching := context.WithCancel(wanted)
	var watchers sync.WaitGroup
	watchers.Go(func() { c.watchHealth(running, began) })
	reply, err := call(c.alive, c, c.agent.Container.Wait, &agentv1.WaitRequest{})
	stopWatching()
	if watchers.Wait(); err != nil {
		return corev1.ContainerStateTerminated{}, err
	}
	return c.termination(reply.GetAttempt()), nil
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
	var env []string
	err = kube.Retry(wanted, untilDone(maxConfigBackoff), func(err error) bool {
		if wanted.Err() == nil {
			c.w.warn("Failed", err.Error())
			c.w.update(func(s *state) { s.waitFor(c.spec.Name, waitingReason(reasonConfigFailed, err), err.Error()) })
		}
		return true
	}, func(ctx context.Context) (err error) {
		if env, err = c.w.environment(ctx, c.w.current().pod, c.spec, c.image, c.ip); err == nil {
			argv, err = podenv.Command(c.spec, c.image.Config.Entrypoint, c.image.Config.Cmd, env)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	reply, err := call(wanted, c, c.agent.Container.Configure, &agentv1.ConfigureRequest{
		Env: env, WorkingDir: cmp.Or(c.spec.WorkingDir, c.image.Config.WorkingDir, "/"),
	})
	return argv, reply.GetAttempt(), err
}

// maxConfigBackoff is how long a container may go on waiting for a Secret that now exists.
const maxConfigBackoff = 4 * time.Second

// untilDone is a backoff for kube.Retry that never gives up.
func untilDone(maxDelay time.Duration) wait.Backoff {
	return wait.Backoff{Duration: time.Second, Factor: 2, Cap: maxDelay}
}

func (c *container) start(wanted context.Context, argv []string, number uint32, again bool) (*agentv1.Attempt, error) {
	if log, err := c.w.logs.open(c.spec.Name); err == nil && again {
		log.Restart()
	}
	reply, err := call(wanted, c, c.agent.Container.Run, &agentv1.RunRequest{Attempt: number, Argv: argv})
	if err == nil && reply.GetAttempt().GetStartError() == "" {
		c.w.note("Started", "Started container "+c.spec.Name)
	}
	return reply.GetAttempt(), err
}

// termination describes a command's end, and closes its log.
func (c *container) termination(attempt *agentv1.Attempt) corev1.ContainerStateTerminated {
	end := corev1.ContainerStateTerminated{ExitCode: attempt.GetExitCode(), Reason: reasonError, FinishedAt: seconds(time.Now())}
	switch {
	case attempt.GetStartError() != "":
		end.ExitCode, end.Reason, end.Message = exitStartFailed, reasonStartError, attempt.GetStartError()
	case end.ExitCode == 0:
		end.Reason = reasonCompleted
	case attempt.GetOutOfMemory() != "":
		end.Reason, end.Message = reasonOutOfMemory, attempt.GetOutOfMemory()
	case end.ExitCode == exitKilled:
		if err := c.OutOfMemory(); err != nil {
			end.Reason, end.Message = reasonOutOfMemory, err.Error()
		}
	}
	if log, err := c.w.logs.open(c.spec.Name); err == nil {
		log.End()
	}
	if end.Message == "" && !c.w.current().deleted {
		end.Message = c.terminationMessage(end.ExitCode)
	}
	return end
}

// stop runs the preStop hook, signals the command, and waits for its end or the sandbox's.
func (c *container) stop() {
	stopped := func(v *view) bool { return v.state.containers[c.spec.Name].State.Running == nil }
	if !stopped(c.w.current()) {
		c.askToStop(c.alive)
		_, _ = c.w.await(c.alive, stopped)
	}
}

func (c *container) askToStop(ctx context.Context) {
	if hooks := c.spec.Lifecycle; hooks != nil && hooks.PreStop != nil {
		if err := c.target().Hook(ctx, hooks.PreStop); err != nil {
			c.w.warn("FailedPreStopHook", fmt.Sprintf("container %s: %v", c.spec.Name, err))
		}
	}
	c.signal(ctx, cmp.Or(unix.SignalNum(c.image.Config.StopSignal), unix.SIGTERM))
}

func (c *container) signal(ctx context.Context, signal unix.Signal) {
	// A signal that cannot be sent is overtaken by the end of the sandbox.
	_, _ = call(ctx, c, c.agent.Container.Signal, &agentv1.SignalRequest{Signal: int32(signal)})
}

func (c *container) status() corev1.ContainerStatus {
	return c.w.current().state.containers[c.spec.Name]
}

// call repeats a request until the agent answers or ctx ends. Only an agent that keeps refusing
// connections is given up on, with its sandbox: a broken connection is no reason to lose memory.
func call[Request, Reply any](ctx context.Context, c *container, method func(context.Context, *connect.Request[Request]) (*connect.Response[Reply], error), request *Request) (*Reply, error) {
	const interval, maxRefusals = 100 * time.Millisecond, 20
	var reply *connect.Response[Reply]
	delay, refusals := interval, 0
	err := wait.DelayFunc(func() time.Duration { return delay }).Until(ctx, true, true, func(ctx context.Context) (_ bool, err error) {
		reply, err = method(ctx, connect.NewRequest(request))
		if delay = interval; connect.IsWireError(err) {
			c.w.warn("Failed", fmt.Sprintf("container %s: %v", c.spec.Name, err))
			delay = maxConfigBackoff
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			if refusals++; refusals == maxRefusals {
				c.end(fmt.Errorf("the agent of container %s has ended", c.spec.Name))
			}
		}
		return err == nil, nil
	})
	if err != nil {
		return nil, err
	}
	return reply.Msg, nil
}
