package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/klog/v2"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// target is a container of a sandbox. An empty container means the first.
type target struct {
	sandbox, container string
	// wake resumes a paused sandbox that wakes on traffic.
	wake bool
}

// reach makes a request to a sandbox's Pod. It reads the Sandbox only if the request fails, to
// find the right Pod and container or to say what is wrong, so the usual case costs one round trip.
func (c *cluster) reach(ctx context.Context, t target, request func(pod, container string) error) error {
	err := request(t.sandbox, t.container)
	if _, exited := errors.AsType[exitCode](err); err == nil || exited || ctx.Err() != nil {
		return err
	}
	var sb agentsv1.Sandbox
	if getErr := c.Get(ctx, c.key(t.sandbox), &sb); apierrors.IsForbidden(getErr) {
		return err
	} else if getErr != nil {
		return getErr
	}
	container := t.container
	if containers := sb.Spec.PodTemplate.Spec.Containers; container == "" && len(containers) > 1 {
		container = containers[0].Name
	}
	// After these refusals nothing has run, so the request is safe to repeat.
	refused := apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
	asleep := t.wake && paddockv1.WakesOnTraffic(&sb) && sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
	if asleep && (refused || apierrors.IsConflict(err)) {
		if _, err := c.verbs.Resume(ctx, c.key(t.sandbox)); err != nil {
			return err
		}
		t.wake = false
		return c.reach(ctx, t, request)
	}
	if refused && (sb.PodName() != t.sandbox || container != t.container) {
		err = request(sb.PodName(), container)
		if _, exited := errors.AsType[exitCode](err); err == nil || exited {
			return err
		}
	}
	return cmp.Or(whyNotRunning(&sb), err)
}

// exec runs a command in a sandbox. If the command fails, the error is its exitCode.
func (c *cluster) exec(ctx context.Context, t target, command []string, streams remotecommand.StreamOptions) error {
	// client-go only logs a stream that fails, which would pass off lost data as success.
	ctx, fail := context.WithCancelCause(klog.NewContext(ctx, logr.Discard()))
	defer fail(nil)
	if streams.Stdin != nil {
		streams.Stdin = checkedReader{streams.Stdin, fail}
	}
	streams.Stdout = checkedWriter{streams.Stdout, fail}

	t.wake = true
	err := c.reach(ctx, t, func(pod, container string) error {
		return c.stream(ctx, pod, streams, &corev1.PodExecOptions{
			Container: container,
			Command:   command,
			Stdin:     streams.Stdin != nil,
			Stdout:    true,
			Stderr:    !streams.Tty,
			TTY:       streams.Tty,
		})
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// checkedReader reports a failed read.
type checkedReader struct {
	r    io.Reader
	fail func(error)
}

func (c checkedReader) Read(b []byte) (int, error) {
	n, err := c.r.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		c.fail(err)
	}
	return n, err
}

// checkedWriter reports a failed write.
type checkedWriter struct {
	w    io.Writer
	fail func(error)
}

func (c checkedWriter) Write(b []byte) (int, error) {
	n, err := c.w.Write(b)
	if err != nil {
		c.fail(err)
	}
	return n, err
}
