package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// These errors say why a command, a file operation or a connection did not reach a sandbox.
var (
	// ErrPaused means that the sandbox is paused or suspended, and does not wake on traffic.
	ErrPaused = errors.New("it is paused or suspended")
	// ErrFinished means that the sandbox has expired, or that its Pod has ended.
	ErrFinished = errors.New("it has finished")
	// ErrNotReady means that the sandbox cannot start, or did not within a minute.
	ErrNotReady = errors.New("it is not ready")
	// ErrNoAgent means that the operation needs a Paddock node.
	ErrNoAgent = errors.New("its Pod is on an ordinary kubelet, which gives it no agent")
)

// Command is a program to run with its container's user, working directory and environment.
type Command struct {
	// Args is the program and its arguments. No shell reads them.
	Args []string
	// Container is the first if it is empty.
	Container string
	// Stdin may be nil. A Read that is under way when the command ends may outlast Exec.
	Stdin io.Reader
	// Stdout and Stderr may be nil, to discard. They are written concurrently.
	Stdout, Stderr io.Writer
	// TTY gives the command a terminal, whose output all goes to Stdout.
	TTY bool
	// Resize gives the terminal's sizes, and may be nil.
	Resize <-chan TerminalSize
}

// TerminalSize is a terminal's size in characters.
type TerminalSize = struct{ Width, Height uint16 }

// Transport carries commands and connections into sandboxes, as Exec and Dial describe.
type Transport interface {
	Exec(ctx context.Context, key client.ObjectKey, cmd Command) (exitCode int, err error)
	Dial(ctx context.Context, key client.ObjectKey, port uint16) (net.Conn, error)
}

// WithTransport returns a Client that reaches into sandboxes through t instead of the Kubernetes API.
func (c *Client) WithTransport(t Transport) *Client {
	with := *c
	with.transport = t
	return &with
}

// WithObserver returns a Client that calls observe with the Sandbox that it reads on its way in through
// the Kubernetes API. So a caller can warn of lost state with no request of its own.
func (c *Client) WithObserver(observe func(*agentsv1.Sandbox)) *Client {
	with := *c
	with.observe = observe
	return &with
}

// Exec runs a command and returns its exit code, which is 128 plus the signal's number if one killed
// it. An error means that it did not start, or that its end was not seen. If ctx ends first, or its
// input or output fails, a Paddock node kills it with all that it has started.
//
// Exec, Dial and the file operations wait up to a minute for a sandbox that is starting or moving,
// and resume one that wakes on traffic.
func (c *Client) Exec(ctx context.Context, key client.ObjectKey, cmd Command) (exitCode int, err error) {
	if len(cmd.Args) == 0 {
		return 0, errors.New("no command was given")
	}
	if exitCode, err = c.dataPlane().Exec(ctx, key, cmd); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return exitCode, err
}

// Dial connects to a TCP port of a sandbox, whether its server listens on loopback or on all
// addresses. Once the connection is made, ctx no longer affects it. It has a CloseWrite method.
// Through the Kubernetes API, a refusal is the error of the first Read, and writes have no deadline.
func (c *Client) Dial(ctx context.Context, key client.ObjectKey, port uint16) (net.Conn, error) {
	return c.dataPlane().Dial(ctx, key, port)
}

func (c *Client) dataPlane() Transport {
	if c.transport == nil {
		return apiTransport{c}
	}
	return c.transport
}

// Reachable is for a Transport. It reports whether a call for sb can go to pod, which may be nil. If
// it cannot and waiting will not help, the error says why. The Pod need not be Ready: a failing probe
// must not keep out the person who comes to see why.
func Reachable(sb *agentsv1.Sandbox, pod *corev1.Pod) (bool, error) {
	// The status of an earlier spec may name an obstacle that has just been removed.
	phase, current := sb.Phase(), sb.Condition(agentsv1.SandboxConditionReady) != nil
	switch {
	case phase == agentsv1.SandboxDeleting:
		return false, beingDeleted(sb)
	case current && phase == agentsv1.SandboxExpired:
		return false, fmt.Errorf("%w: it has expired", ErrFinished)
	case sb.Suspended():
		return false, ErrPaused
	case runsIn(sb, pod):
		return true, nil
	case !current:
	case phase == agentsv1.SandboxCompleted, phase == agentsv1.SandboxFailed && !sb.Is(agentsv1.SandboxConditionStalled):
		return false, fmt.Errorf("%w: %s", ErrFinished, sb.Condition(agentsv1.SandboxConditionReady).Message)
	case phase == agentsv1.SandboxFailed, phase == agentsv1.SandboxUnschedulable:
		return false, fmt.Errorf("%w: %s", ErrNotReady, sb.Status.Message)
	}
	return false, nil
}

func runsIn(sb *agentsv1.Sandbox, pod *corev1.Pod) bool {
	if pod == nil || !metav1.IsControlledBy(pod, sb) || pod.DeletionTimestamp != nil {
		return false
	}
	// A Pod that did not start from the pending snapshot is about to be saved into it. One that moves
	// runs on while its layers are sent, and its node refuses calls once it has to stop.
	if pending := paddockv1.PendingSnapshot(sb); pending != "" && pending != pod.Annotations[paddockv1.SnapshotAnnotation] && paddockv1.MovingTo(sb) == "" {
		return false
	}
	return pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != ""
}
