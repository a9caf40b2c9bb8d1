package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/snapshot"
)

// The causes with which the loop itself ends a sandbox, as a command that they cut short reports them.
var (
	errStopped = errors.New("the sandbox has ended")
	errPaused  = errors.New("the sandbox was paused; the command goes on when it resumes")
)

// sandbox is one sandbox of a Pod, which has another only if it loses this one. The loop and its tasks
// share it, so no field changes but the atomic ones.
type sandbox struct {
	runtime.Sandbox
	w          *worker
	record     record
	ip         netip.Addr
	began      time.Time    // when this daemon started or adopted it
	containers []*container // in startOrder

	// alive ends when the sandbox does, or the daemon. Every task of the sandbox ends with it.
	alive context.Context
	end   context.CancelCauseFunc

	// unshared has the UID of a snapshot from its save until it is shared or given up. A trim would undo that save.
	unshared atomic.Value
	// captureBegan is when the last capture was asked for, in nanoseconds since 1970.
	captureBegan atomic.Int64
	// refusals counts the checkpoints in a row whose memory could not be saved.
	refusals atomic.Int32
	// session is the last that the first agent has reported.
	session atomic.Pointer[[]byte]
}

// run is what the loop keeps about its current sandbox.
type run struct {
	schedule schedule
	// startCtx ends when containers are no longer to be started or probed.
	startCtx     context.Context
	cancelStarts context.CancelFunc
	// initialized counts the init containers that no longer hold up the next.
	initialized int
	commands    map[*container]*command
	stopping    bool

	// kernelBusy is true during a freeze, a thaw, a save or a change of limits, which must not overlap.
	kernelBusy bool
	limitsDue  bool
	captures   []*capture // in order; the first may be under way
}

// command is what the loop keeps about a container's command.
type command struct {
	// watched is true while a task is starting it or waiting for its end.
	watched bool
	// exitedBefore is true if its next exit is not the first in a row, and so delays the restart.
	exitedBefore bool
	restart      backoff
}

func (w *worker) newSandbox(ctx context.Context, handle runtime.Sandbox, record record, images []*image.Image, ip netip.Addr) *sandbox {
	s := &sandbox{Sandbox: handle, w: w, record: record, ip: ip, began: time.Now()}
	s.session.Store(&record.Session)
	s.alive, s.end = context.WithCancelCause(ctx)
	pod := w.current().pod
	for i, spec := range startOrder(pod) {
		s.containers = append(s.containers, &container{
			sandbox: s, spec: spec, role: roleOf(pod, spec), image: images[i],
			agent: agentclient.New(func(ctx context.Context) (net.Conn, error) { return s.dial(ctx, runtime.AgentPort(i)) }),
		})
	}
	return s
}

// install makes s the Pod's sandbox.
func (l *loop) install(s *sandbox) {
	l.sandbox, l.run = s, run{schedule: schedule{looked: l.now}, commands: map[*container]*command{}}
	l.run.startCtx, l.run.cancelStarts = context.WithCancel(s.alive)
	for _, c := range s.containers {
		l.run.commands[c] = &command{}
		l.state.edit(c.spec.Name, func(status *corev1.ContainerStatus) {
			status.ImageID, status.ContainerID = c.image.ID, fmt.Sprintf("paddock://%s/%s", l.uid, c.spec.Name)
		})
	}
	if lost := s.record.Loss; lost != nil && !lost.At.Before(&l.state.lost.At) {
		l.state.lost, l.unreported = *lost, true
	}
	l.state.ip = s.ip.String()
	l.state.waitFor("", startingReason(l.pod), "")
	l.spawn(func() func(*loop) {
		s.end(s.Wait(s.alive))
		return nil
	})
}

// awaitRestore waits for the pages of a restored sandbox. from is nil for one that was adopted.
func (l *loop) awaitRestore(from *origin) {
	s := l.sandbox
	l.spawn(func() func(*loop) {
		var err error
		if s.record.FromFiles {
			s.trim() // It has yet to give up any damaged layer.
		} else {
			err = s.AwaitRestore(s.alive)
		}
		if from != nil {
			if err == nil && !from.filesOnly {
				err = from.Recheck()
			}
			from.close()
		}
		if err == nil {
			return func(l *loop) {
				if l.run.limitsDue = true; l.isRestoring() {
					l.state.restoredFrom = cmp.Or(s.record.RestoredFrom, paddock.PurposeRecovery)
				}
			}
		}
		if !errors.Is(err, runtime.ErrGone) { // Otherwise Wait knows the cause.
			s.end(err)
		}
		return nil
	})
}

// supervise is advance for a Pod that has a sandbox.
func (l *loop) supervise() {
	s := l.sandbox
	if s.alive.Err() == nil && !l.wanted() {
		l.stop()
	}
	if s.alive.Err() == nil {
		l.startContainers()
		l.checkpointIfDue()
		l.driveKernel()
		return
	}
	if l.failCaptures(snapshot.ErrSourceUnavailable); l.tasks > 0 {
		return
	}
	s.close()
	if l.wanted() && l.ctx.Err() == nil {
		cause, reason := context.Cause(s.alive), reasonError
		if errors.Is(cause, runtime.ErrOutOfMemory) {
			reason = reasonOutOfMemory
		}
		if ran := l.now.Sub(s.began); l.lose(reason, cause.Error(), ran) || ran > backoffReset {
			l.retry = backoff{}
		} else {
			l.retry.fail(l.now)
		}
	}
	l.sandbox, l.run, l.freezer = nil, run{}, freezer{}
	l.state.diskPressure = false
}

// startContainers watches each command that runs, and starts those whose turn it is.
func (l *loop) startContainers() {
	apps := len(l.pod.Spec.Containers)
	inits := l.sandbox.containers[apps:]
	for l.run.initialized < len(inits) && inits[l.run.initialized].letsNextStart(&l.state) {
		l.run.initialized++
	}
	for i, c := range l.sandbox.containers {
		cmd, status := l.run.commands[c], l.state.containers[c.spec.Name]
		hasTurn := l.run.initialized == len(inits) || c.role != app && i-apps <= l.run.initialized
		if cmd.watched || status.State.Running == nil && (status.State.Waiting == nil || !hasTurn || !l.wanted() || !l.due(cmd.restart.until)) {
			continue
		}
		cmd.watched = true
		ctx, began := l.run.startCtx, l.now
		l.spawn(func() func(*loop) {
			end, err := c.runOnce(ctx, status)
			return func(l *loop) {
				if cmd.watched = false; err == nil {
					l.exited(c, end, l.now.Sub(began))
				}
			}
		})
	}
}

// exited records the end of a command, and when it is to run again. The first restart is immediate.
func (l *loop) exited(c *container, end corev1.ContainerStateTerminated, ran time.Duration) {
	cmd, again := l.run.commands[c], l.wanted() && restarts(l.pod, c.spec, end.ExitCode)
	if !cmd.exitedBefore || ran > backoffReset {
		cmd.exitedBefore, cmd.restart = true, backoff{}
	} else if cmd.restart.fail(l.now); again {
		l.warn("BackOff", describeEnd(c.spec.Name, end))
	}
	if again && c.role == app {
		l.state.loseProcesses(c.spec.Name, end)
	}
	l.state.exit(c.spec.Name, end, again, cmd.restart.delay)
	l.unreported = true
}

// stop asks the containers to stop, and ends the sandbox when they have or the grace period is over.
// A sandbox that is frozen for a pause has been saved, and must not run another instruction.
func (l *loop) stop() {
	s := l.sandbox
	l.run.cancelStarts()
	l.killWithin(*cmp.Or(l.pod.DeletionGracePeriodSeconds, l.pod.Spec.TerminationGracePeriodSeconds, new(int64)))
	switch {
	case l.pausedBy != "":
		s.end(errPaused)
	case l.due(l.killAt), !l.run.stopping && l.frozenBy == fullDisk:
		s.end(errStopped)
	case !l.run.stopping:
		l.run.stopping = true
		l.spawn(func() func(*loop) {
			s.stopContainers()
			s.end(errStopped)
			return nil
		})
	}
}

// stopContainers stops sidecars last, and in reverse.
func (s *sandbox) stopContainers() {
	var stopping sync.WaitGroup
	for _, c := range s.containers {
		if c.role != sidecar {
			stopping.Go(c.stop)
		}
	}
	stopping.Wait()
	for _, c := range slices.Backward(s.containers) {
		if c.role == sidecar {
			c.stop()
		}
	}
}

func (s *sandbox) close() {
	for _, c := range s.containers {
		c.agent.Close()
	}
	_ = s.Close()
}
