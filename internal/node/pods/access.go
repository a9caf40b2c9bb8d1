package pods

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/podlog"
	"paddock.dev/paddock/internal/nodeapi"
)

// ErrNotFound means that this node has no such Pod or container.
var ErrNotFound = errors.New("not found")

// Sandbox is a running Pod, for those who want to reach into it.
type Sandbox struct {
	Pod *corev1.Pod
	run *run
}

// Sandbox finds a running Pod.
func (m *Manager) Sandbox(name types.NamespacedName) (*Sandbox, error) {
	w, err := m.named(name)
	if err != nil {
		return nil, err
	}
	return w.sandbox()
}

// Sandboxes lists the Pods that have a sandbox, frozen or not.
func (m *Manager) Sandboxes() (all []*Sandbox) {
	for _, w := range m.allWorkers() {
		if s, _ := w.sandbox(); s != nil {
			all = append(all, s)
		}
	}
	return all
}

// Log finds the output of a container, running or not.
func (m *Manager) Log(name types.NamespacedName, container string) (*podlog.Log, error) {
	w, err := m.named(name)
	if err != nil {
		return nil, err
	}
	status, ok := w.currentState().containers[container]
	if !ok {
		return nil, fmt.Errorf("container %q: %w", container, ErrNotFound)
	}
	if waiting := status.State.Waiting; waiting != nil && status.LastTerminationState.Terminated == nil {
		return nil, fmt.Errorf("container %q is waiting to start: %s %s", container, waiting.Reason, waiting.Message)
	}
	log, err := w.log(container)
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

func (w *worker) sandbox() (*Sandbox, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.run == nil {
		return nil, nodeapi.ErrNotRunning
	}
	s := &Sandbox{w.pod, w.run}
	if w.run.frozenBy == fullDisk {
		return s, fmt.Errorf("%w: it is %s", nodeapi.ErrNotRunning, stalledMessage)
	}
	if w.run.frozenBy != "" {
		return s, fmt.Errorf("%w: it is being paused", nodeapi.ErrNotRunning)
	}
	return s, nil
}

// Exec runs a command in a running container.
func (s *Sandbox) Exec(ctx context.Context, name string, command agentclient.Command) (exitCode int, err error) {
	i := slices.IndexFunc(s.run.containers, func(c *container) bool { return c.spec.Name == name })
	if i < 0 {
		return 0, fmt.Errorf("container %q: %w", name, ErrNotFound)
	}
	c := s.run.containers[i]
	if c.status().State.Running == nil {
		return 0, fmt.Errorf("container %q is not running", name)
	}
	exitCode, err = c.agent.Exec(ctx, command)
	if err != nil && ctx.Err() == nil {
		return 0, s.run.explain(ctx, err)
	}
	return exitCode, err
}

// DialAgent connects to the agent of the Pod's first container.
func (s *Sandbox) DialAgent(ctx context.Context) (net.Conn, error) {
	return s.run.dial(ctx, gvisor.AgentPort(0))
}

// Dial connects to a server in the sandbox, whether it listens on the Pod's address or on loopback.
func (s *Sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	conn, err := s.run.dialServer(ctx, port)
	if errors.Is(err, syscall.ECONNREFUSED) {
		conn, err = s.run.containers[0].agent.DialLocal(ctx, int(port))
	}
	if errors.Is(err, agentclient.ErrRefused) {
		return nil, fmt.Errorf("port %d: %w", port, nodeapi.ErrRefused)
	}
	return conn, err
}

// Usage measures the sandbox.
func (s *Sandbox) Usage() (gvisor.Usage, error) { return s.run.sandbox.Usage() }

// explain replaces the error of a broken connection with the reason that it broke, if the sandbox
// has ended.
func (r *run) explain(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*connect.Error](err); ok && connect.IsWireError(err) {
		return errors.New(refusal.Message())
	}
	select { // The kernel's exit is seen a moment after the break.
	case <-r.alive.Done():
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	r.w.mu.Lock()
	paused := r.frozenBy != "" && r.frozenBy != fullDisk
	r.w.mu.Unlock()
	switch {
	case r.alive.Err() == nil:
		return err
	case paused:
		return errors.New("the sandbox was paused; the command goes on when it resumes")
	case errors.Is(context.Cause(r.alive), errOutOfMemory):
		return context.Cause(r.alive)
	}
	return errors.New("the sandbox has ended")
}

// log opens a container's log on first use.
func (w *worker) log(container string) (*podlog.Log, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.logs == nil {
		return nil, fmt.Errorf("the log: %w", ErrNotFound)
	}
	if log := w.logs[container]; log != nil {
		return log, nil
	}
	log, err := podlog.Open(filepath.Join(w.dir, "logs", container))
	if err == nil {
		w.logs[container] = log
	}
	return log, err
}

func (w *worker) closeLogs() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, log := range w.logs {
		_ = log.Close() // Nothing is buffered, so nothing is lost.
	}
	w.logs = nil
}
