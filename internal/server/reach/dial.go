package reach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/nodeapi"
)

// dialTimeout ends the wait for a node or a Pod that drops packets.
const dialTimeout = 15 * time.Second

// endpoint is a server in a Pod. The agent has no number, so no number from a user leads to it.
type endpoint struct {
	agent bool
	port  uint16
}

// Exec implements paddock.Transport, for a sandbox's first container.
func (c *Client) Exec(ctx context.Context, key client.ObjectKey, cmd paddock.Command) (int, error) {
	if cmd.Container != "" {
		return 0, errors.New("the server reaches only a sandbox's first container")
	}
	ref := Ref{Namespace: key.Namespace, Name: key.Name}
	pod, err := c.Pod(ctx, ref)
	if err != nil {
		return 0, err
	}
	command := agentclient.Command{Args: cmd.Args, Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, TTY: cmd.TTY, Resize: cmd.Resize}
	if pod.Annotations[paddockv1.ExecInSessionAnnotation] == "true" {
		command.Session = &agentclient.Session{}
	}
	return c.Agent(ref).Exec(ctx, command)
}

// Dial implements paddock.Transport.
func (c *Client) Dial(ctx context.Context, key client.ObjectKey, port uint16) (net.Conn, error) {
	return c.dial(ctx, Ref{Namespace: key.Namespace, Name: key.Name}, endpoint{port: port})
}

// Agent returns a client of a sandbox's agent. It is cheap to make, and needs no Close.
func (c *Client) Agent(ref Ref) *agentclient.Client {
	return agentclient.Over(c.AgentTransport(ref), func(ctx context.Context) (net.Conn, error) {
		return c.dial(ctx, ref, endpoint{agent: true})
	})
}

func (c *Client) dial(ctx context.Context, ref Ref, to endpoint) (net.Conn, error) {
	return attempt(ctx, c, ref, func(pod *corev1.Pod) (net.Conn, error) { return c.dialPod(ctx, pod, to) })
}

func (c *Client) dialPod(ctx context.Context, pod *corev1.Pod, to endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var node corev1.Node
	if err := c.cache.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("finding its node: %w", err)
	}
	switch ours := node.Labels[paddockv1.NodeLabel] == "true"; {
	case ours && to.agent:
		return c.nodes.DialAgent(ctx, pod)
	case ours:
		return c.nodes.Dial(ctx, pod, to.port)
	case to.agent:
		return nil, paddock.ErrNoAgent
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(to.port))))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("port %d: %w", to.port, nodeapi.ErrRefused)
	}
	return conn, err
}
