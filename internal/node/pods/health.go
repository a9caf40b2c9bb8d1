package pods

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/node/podlog"
	"paddock.dev/paddock/internal/node/probe"
)

func (c *container) postStart(began beginning) *corev1.LifecycleHandler {
	if began != fresh || c.spec.Lifecycle == nil {
		return nil
	}
	return c.spec.Lifecycle.PostStart
}

// assumeHealth marks a container that has nothing to wait for as started and ready, so that the
// status that shows it running shows that too.
func (c *container) assumeHealth(status *corev1.ContainerStatus, began beginning) {
	started := c.postStart(began) == nil && c.spec.StartupProbe == nil
	status.Started, status.Ready = &started, started && c.spec.ReadinessProbe == nil
}

// watchHealth runs the postStart hook and the probes of a running command.
func (c *container) watchHealth(running context.Context, began beginning) {
	if hook := c.postStart(began); hook != nil {
		if err := c.target().Hook(running, hook); err != nil {
			c.kill(running, nil, "FailedPostStartHook", err)
			return
		}
	}
	if startup := c.spec.StartupProbe; startup != nil && !isTrue(c.status().Started) {
		var failure error
		c.probe(running, startup, began, func(verdict error) bool { failure = verdict; return false })
		if failure != nil || running.Err() != nil {
			c.kill(running, startup, "Unhealthy", fmt.Errorf("startup probe failed: %w", failure))
			return
		}
	}
	if !isTrue(c.status().Started) {
		c.edit(func(status *corev1.ContainerStatus) {
			status.Started, status.Ready = new(true), c.spec.ReadinessProbe == nil
		})
	}

	var probes sync.WaitGroup
	defer probes.Wait()
	if readiness := c.spec.ReadinessProbe; readiness != nil {
		probes.Go(func() {
			c.probe(running, readiness, began, func(verdict error) bool {
				if verdict != nil {
					c.w.warn("Unhealthy", fmt.Sprintf("container %s: readiness probe failed: %v", c.spec.Name, verdict))
				}
				c.edit(func(status *corev1.ContainerStatus) { status.Ready = verdict == nil })
				return true
			})
		})
	}
	if liveness := c.spec.LivenessProbe; liveness != nil {
		c.probe(running, liveness, began, func(verdict error) bool {
			if verdict != nil {
				c.kill(running, liveness, "Unhealthy", fmt.Errorf("liveness probe failed: %w", verdict))
			}
			return verdict == nil
		})
	}
}

func (c *container) probe(running context.Context, spec *corev1.Probe, began beginning, verdict func(error) bool) {
	var delay time.Duration
	if began == fresh { // Any other has had its time to start.
		delay = time.Until(c.status().State.Running.StartedAt.Add(time.Duration(spec.InitialDelaySeconds) * time.Second))
	}
	probe.Watch(running, spec, delay, func(ctx context.Context) error {
		before := c.w.current().freezer
		if before.suspended() {
			return probe.ErrInconclusive
		}
		err := c.target().Check(ctx, spec.ProbeHandler)
		if err != nil && c.w.current().freezeSeq != before.freezeSeq {
			return probe.ErrInconclusive
		}
		return err
	}, verdict)
}

// kill ends an unhealthy command, with the grace that the probe or else the Pod allows.
func (c *container) kill(running context.Context, failed *corev1.Probe, reason string, cause error) {
	if running.Err() != nil {
		return
	}
	c.w.warn(reason, fmt.Sprintf("container %s: %v", c.spec.Name, cause))
	grace := c.w.current().pod.Spec.TerminationGracePeriodSeconds
	if failed != nil && failed.TerminationGracePeriodSeconds != nil {
		grace = failed.TerminationGracePeriodSeconds
	}
	ctx, cancel := context.WithTimeout(running, time.Duration(*grace)*time.Second)
	defer cancel()
	c.askToStop(ctx)
	if <-ctx.Done(); running.Err() == nil {
		c.signal(running, unix.SIGKILL)
	}
}

func (c *container) target() probe.Target {
	return probe.Target{
		Container: c.spec, IP: c.ip, Dial: c.dialServer,
		Exec: func(ctx context.Context, argv []string, output io.Writer) (int, error) {
			return c.agent.Exec(ctx, agentclient.Command{Args: argv, Stdout: output, Stderr: output})
		},
	}
}

func (c *container) edit(change func(*corev1.ContainerStatus)) {
	c.w.update(func(s *state) { s.edit(c.spec.Name, change) })
}

// terminationMessage is the file that the container left, or if it asks for that,
// the end of its log.
func (c *container) terminationMessage(exitCode int32) string {
	const maxBytes, maxLines = 4096, 80
	ctx, cancel := context.WithTimeout(c.alive, time.Second)
	defer cancel()
	if text, _ := c.agent.Head(ctx, c.spec.TerminationMessagePath, maxBytes); len(text) > 0 { // Few leave one.
		return strings.ToValidUTF8(string(text), "")
	}
	log, err := c.w.logs.open(c.spec.Name)
	if err != nil || exitCode == 0 || c.spec.TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
		return ""
	}
	var tail strings.Builder
	_ = log.Copy(ctx, &tail, podlog.Query{TailLines: new(int64(maxLines))})
	return strings.ToValidUTF8(tail.String()[max(tail.Len()-maxBytes, 0):], "")
}
