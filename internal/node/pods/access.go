package pods

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/node/podlog"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/nodeapi"
)

// ErrNotFound means that this node has no such Pod or container.
var ErrNotFound = errors.New("not found")

// Sandbox is a running Pod, for those who want to reach into it.
type Sandbox struct {
	Pod     *corev1.Pod
	sandbox *sandbox
}

// BeginCall finds a running Pod for an exec, a port-forward or a tunnel. Until end is called, the Pod is
// not idle, and a move waits for it as drain says.
func (m *Manager) BeginCall(name types.NamespacedName) (s *Sandbox, end func(), err error) {
	w, err := m.named(name)
	if err != nil {
		return nil, nil, err
	}
	err = nodeapi.ErrNotRunning // The loop may have ended.
	var uncount func()
	w.do(func(l *loop) {
		if err = l.checkCallable(); err == nil {
			s, uncount = &Sandbox{l.pod, l.sandbox}, l.calls.begin()
		}
	})
	return s, func() { w.do(func(l *loop) { uncount(); l.lastCall = l.now }) }, err
}

func (l *loop) checkCallable() error {
	switch {
	case !l.hasSandbox():
		return nodeapi.ErrNotRunning
	case l.frozenBy == fullDisk:
		return fmt.Errorf("%w: it is %s", nodeapi.ErrNotRunning, diskPressureMessage)
	case l.frozenBy != "":
		return fmt.Errorf("%w: it is being paused", nodeapi.ErrNotRunning)
	case len(l.run.captures) > 0 && l.run.captures[0].drain.refusing:
		return fmt.Errorf("%w: it is being moved", nodeapi.ErrNotRunning)
	}
	return nil
}

// Idle returns for how long a Pod has had no call. Every way into a sandbox leads through its node, so
// this holds for all callers and replicas, and costs no write to the API.
func (m *Manager) Idle(name types.NamespacedName) (time.Duration, error) {
	w, err := m.named(name)
	if err != nil {
		return 0, err
	}
	if v := w.current(); v.calls.open == 0 {
		return time.Since(v.lastCall), nil
	}
	return 0, nil
}

// Sandboxes lists the Pods that have a sandbox, frozen or not.
func (m *Manager) Sandboxes() (all []*Sandbox) {
	for _, v := range m.withSandboxes() {
		all = append(all, &Sandbox{v.pod, v.sandbox})
	}
	return all
}

// Log finds the output of a container, running or not.
func (m *Manager) Log(name types.NamespacedName, container string) (*podlog.Log, error) {
	w, err := m.named(name)
	if err != nil {
		return nil, err
	}
	status, ok := w.current().state.containers[container]
	if !ok {
		return nil, fmt.Errorf("container %q: %w", container, ErrNotFound)
	}
	if waiting := status.State.Waiting; waiting != nil && status.LastTerminationState.Terminated == nil {
		return nil, fmt.Errorf("container %q is waiting to start: %s %s", container, waiting.Reason, waiting.Message)
	}
	log, err := w.logs.open(container)
	if err == nil && status.State.Terminated != nil {
		log.End() // It may have ended under an earlier daemon.
	}
	return log, err
}

func (m *Manager) named(name types.NamespacedName) (*worker, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.byName[name]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("pod %q: %w", name, ErrNotFound)
}

// Exec runs a command in a running container.
func (s *Sandbox) Exec(ctx context.Context, name string, command agentclient.Command) (exitCode int, err error) {
	i := slices.IndexFunc(s.sandbox.containers, func(c *container) bool { return c.spec.Name == name })
	if i < 0 {
		return 0, fmt.Errorf("container %q: %w", name, ErrNotFound)
	}
	c := s.sandbox.containers[i]
	if c.status().State.Running == nil {
		return 0, fmt.Errorf("container %q is not running", name)
	}
	if c.w.current().pod.Annotations[paddockv1.ExecInSessionAnnotation] == "true" {
		command.Session = &agentclient.Session{}
	}
	exitCode, err = c.agent.Exec(ctx, command)
	if err != nil && ctx.Err() == nil {
		return 0, s.sandbox.explain(ctx, err)
	}
	return exitCode, err
}

// DialAgent connects to the agent of the Pod's first container.
func (s *Sandbox) DialAgent(ctx context.Context) (net.Conn, error) {
	return s.sandbox.dial(ctx, runtime.AgentPort(0))
}

// Dial connects to a server in the sandbox, whether it listens on the Pod's address or on loopback.
func (s *Sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	conn, err := s.sandbox.dialServer(ctx, port)
	if errors.Is(err, syscall.ECONNREFUSED) {
		conn, err = s.sandbox.containers[0].agent.DialLocal(ctx, int(port))
	}
	if errors.Is(err, agentclient.ErrRefused) {
		return nil, fmt.Errorf("port %d: %w", port, nodeapi.ErrRefused)
	}
	return conn, err
}

// Usage measures the sandbox.
func (s *Sandbox) Usage() (runtime.Usage, error) { return s.sandbox.Usage() }

// explain replaces the error of a broken connection with the reason that it broke, if the sandbox
// has ended.
func (s *sandbox) explain(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*connect.Error](err); ok && connect.IsWireError(err) {
		return errors.New(refusal.Message())
	}
	select { // The kernel's exit is seen a moment after the break.
	case <-s.alive.Done():
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	switch cause := context.Cause(s.alive); {
	case cause == nil:
		return err
	case errors.Is(cause, errPaused), errors.Is(cause, runtime.ErrOutOfMemory):
		return cause
	}
	return errStopped
}

// dial connects to a port of the sandbox. A sandbox that is killed sends no FIN, so its
// connections are closed from here.
func (s *sandbox) dial(ctx context.Context, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	conn, err := s.w.node.Network.Dial(ctx, netip.AddrPortFrom(s.ip, port))
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	return &sandboxConn{tcp, context.AfterFunc(s.alive, func() { _ = tcp.Close() })}, nil
}

// dialServer is dial for a port that a user chose, which must not lead to an agent.
func (s *sandbox) dialServer(ctx context.Context, port uint16) (net.Conn, error) {
	if runtime.IsAgentPort(port) {
		return nil, fmt.Errorf("port %d is reserved", port)
	}
	return s.dial(ctx, port)
}

type sandboxConn struct {
	*net.TCPConn
	unwatch func() bool
}

func (c *sandboxConn) Close() error {
	c.unwatch()
	return c.TCPConn.Close()
}

// logSet holds the logs of a Pod's containers. It is safe for concurrent use.
type logSet struct {
	dir string

	mu   sync.Mutex
	logs map[string]*podlog.Log // nil once closed
}

func newLogSet(podDir string) *logSet {
	return &logSet{dir: filepath.Join(podDir, "logs"), logs: map[string]*podlog.Log{}}
}

// open opens a container's log on first use.
func (s *logSet) open(container string) (*podlog.Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs == nil {
		return nil, fmt.Errorf("the log: %w", ErrNotFound)
	}
	if log := s.logs[container]; log != nil {
		return log, nil
	}
	log, err := podlog.Open(filepath.Join(s.dir, container))
	if err == nil {
		s.logs[container] = log
	}
	return log, err
}

func (s *logSet) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, log := range s.logs {
		log.End()
	}
}

func (s *logSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, log := range s.logs {
		_ = log.Close() // Nothing is buffered, so nothing is lost.
	}
	s.logs = nil
}
