package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
)

const (
	// defaultRunSeconds is under the minute after which many clients give a call up, so that the
	// model still sees what was printed.
	defaultRunSeconds = 50
	maxRunSeconds     = 30 * 60
	maxCommandBytes   = 64 << 10
	// outputBytes is how much of each stream is returned.
	outputBytes = 16 << 10
	// startTimeout is how long a command waits for its sandbox.
	startTimeout = time.Minute
)

// runScript prefers bash, which is what models write.
const runScript = `[ -x /bin/bash ] && exec /bin/bash -c -- "$1"; exec sh -c -- "$1"`

var errTimedOut = errors.New("it timed out")

type runInput struct {
	sandboxInput
	Command        string `json:"command" jsonschema:"A script for bash, or for sh if the image has no bash"`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" jsonschema:"Kill the command after this long, up to 1800. Default 50"`
}

type runOutput struct {
	ExitCode       *int     `json:"exit_code,omitempty" jsonschema:"Absent if it timed out"`
	TimedOut       bool     `json:"timed_out,omitempty"`
	Stdout         string   `json:"stdout"`
	Stderr         string   `json:"stderr"`
	StdoutCutBytes int64    `json:"stdout_cut_bytes,omitempty" jsonschema:"How much of the middle of stdout is left out"`
	StderrCutBytes int64    `json:"stderr_cut_bytes,omitempty" jsonschema:"How much of the middle of stderr is left out"`
	Notes          []string `json:"notes,omitempty" jsonschema:"What is missing from this result, and how to get it"`
	lossNotice
}

func (t tools) run(ctx context.Context, namespace string, in runInput) (out runOutput, err error) {
	seconds, err := within("timeout_seconds", in.TimeoutSeconds, defaultRunSeconds, maxRunSeconds)
	if err != nil {
		return out, err
	}
	if in.Command == "" || len(in.Command) > maxCommandBytes || strings.ContainsRune(in.Command, 0) {
		return out, fmt.Errorf("command must have from 1 to %d bytes, and no NUL: put a longer script in a file with write_file, and run that", maxCommandBytes)
	}
	stdout, stderr := &clip{limit: outputBytes}, &clip{limit: outputBytes}
	var code int
	out.lossNotice, err = t.inSandbox(ctx, namespace, in.Sandbox, time.Duration(seconds)*time.Second, func(ctx context.Context, key client.ObjectKey) (err error) {
		code, err = t.verbs.Exec(ctx, key, paddock.Command{Args: []string{"sh", "-c", runScript, "sh", in.Command}, Stdout: stdout, Stderr: stderr})
		return err
	})
	switch {
	case errors.Is(err, errTimedOut):
		out.TimedOut = true
		out.Notes = []string{fmt.Sprintf("The command was killed after %d seconds. Raise timeout_seconds, or start it in the background.", seconds)}
	case err != nil:
		return out, err
	default:
		out.ExitCode = &code
	}
	out.Stdout, out.StdoutCutBytes = out.show("stdout", stdout)
	out.Stderr, out.StderrCutBytes = out.show("stderr", stderr)
	return out, nil
}

// show returns a stream as text and how much of it was cut, and notes what the text lacks.
func (out *runOutput) show(name string, stream *clip) (string, int64) {
	kept, cut := stream.kept()
	if cut > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf(
			"%d bytes in the middle of %s were cut, and are not kept. To see them, send the output to a file, and use grep or read_file on that.", cut, name))
	}
	text, replaced := asText(kept)
	if replaced > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf(
			"%d bytes of %s are not UTF-8 text, and are shown as U+FFFD. For the exact bytes, pipe the output through base64.", replaced, name))
	}
	return text, cut
}

// inSandbox calls do once a sandbox runs, for at most timeout.
func (t tools) inSandbox(ctx context.Context, namespace, name string, timeout time.Duration, do func(context.Context, client.ObjectKey) error) (lossNotice, error) {
	sb, err := t.running(ctx, namespace, name, timeout)
	if err != nil {
		return lossNotice{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimedOut)
	defer cancel()
	notice := noticeOf(sb)
	return notice, notice.addTo(do(ctx, client.ObjectKeyFromObject(sb)))
}

// running is use for a sandbox that has to run. It waits for one that is starting or moving, and
// wakes one that wakes on traffic, before the command's timeout begins.
func (t tools) running(ctx context.Context, namespace, name string, takes time.Duration) (*agentsv1.Sandbox, error) {
	sb, err := t.use(ctx, namespace, name, takes)
	if err != nil {
		return nil, err
	}
	wait, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	switch s, reason := sb.Phase(), sb.Status.Message; s {
	case agentsv1.SandboxRunning:
		return sb, nil
	case agentsv1.SandboxStarting, agentsv1.SandboxMoving:
		return t.verbs.WaitReady(wait, client.ObjectKeyFromObject(sb), nil)
	case agentsv1.SandboxPaused, agentsv1.SandboxPausing, agentsv1.SandboxSuspended, agentsv1.SandboxSuspending:
		if !paddockv1.WakesOnTraffic(sb) {
			return nil, fmt.Errorf("sandbox %q is %s: call resume first", name, s)
		}
		if _, err := t.verbs.Resume(wait, client.ObjectKeyFromObject(sb)); err != nil {
			return nil, err
		}
		return t.use(ctx, namespace, name, takes)
	default:
		return nil, noticeOf(sb).addTo(fmt.Errorf("sandbox %q is %s (%s): call create for another", name, s, cmp.Or(reason, "for good")))
	}
}
