// Package fake is a runtime.Runtime for tests. Its sandboxes run nothing: each has agents that
// remember what they were told to run, and a test decides when a command exits or a kernel dies.
package fake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"k8s.io/apimachinery/pkg/util/wait"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/node/runtime"
)

// Op names a call that a test can delay or fail.
type Op string

// The calls that have a hook.
const (
	Start        Op = "Start"
	AwaitRestore Op = "AwaitRestore"
	Freeze       Op = "Freeze"
	Thaw         Op = "Thaw"
	Save         Op = "Save"
	Limit        Op = "Limit"
)

// Runtime fails its test when a caller breaks a rule of the interface.
type Runtime struct {
	t testing.TB

	mu        sync.Mutex // also guards every sandbox
	hooks     map[Op]func(context.Context) error
	sandboxes map[string]*Sandbox
}

// New returns a Runtime that has no sandbox.
func New(t testing.TB) *Runtime {
	return &Runtime{t: t, hooks: map[Op]func(context.Context) error{}, sandboxes: map[string]*Sandbox{}}
}

// Before has hook called at the start of each such call, which fails with its error. It may be nil.
func (r *Runtime) Before(op Op, hook func(context.Context) error) {
	r.locked(func() { r.hooks[op] = hook })
}

func (r *Runtime) hook(ctx context.Context, op Op) error {
	var hook func(context.Context) error
	if r.locked(func() { hook = r.hooks[op] }); hook == nil {
		return nil
	}
	return hook(ctx)
}

func (r *Runtime) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// Sandbox returns nil for one that was never started, or has been removed.
func (r *Runtime) Sandbox(id string) (s *Sandbox) {
	r.locked(func() { s = r.sandboxes[id] })
	return s
}

// CurrentBuild implements runtime.Runtime.
func (*Runtime) CurrentBuild() string { return "fake" }

// Has implements runtime.Runtime.
func (*Runtime) Has(build string) bool { return build == "fake" }

// HasFiles implements runtime.Runtime.
func (*Runtime) HasFiles(string) bool { return true }

// Diff implements runtime.Runtime.
func (*Runtime) Diff(context.Context, runtime.DiffRequest) (runtime.DiffResult, error) {
	return runtime.DiffResult{}, errors.ErrUnsupported
}

// ExpectStart implements runtime.Runtime.
func (*Runtime) ExpectStart() {}

// Start implements runtime.Runtime.
func (r *Runtime) Start(ctx context.Context, spec *runtime.Spec, from *runtime.Checkpoint) (runtime.Sandbox, error) {
	if err := r.hook(ctx, Start); err != nil {
		return nil, err
	}
	s := &Sandbox{r: r, dir: r.t.TempDir(), stalls: make(chan struct{}), state: State{Limited: from == nil, Commands: make([]Command, len(spec.Containers))}}
	s.state.FromFiles = from != nil && from.FilesOnly
	if from != nil && !from.FilesOnly {
		text, err := os.ReadFile(filepath.Join(from.Dir, "commands"))
		if err = cmp.Or(err, json.Unmarshal(text, &s.state.Commands)); err != nil {
			return nil, err
		}
	}
	s.alive, s.Kill = context.WithCancelCause(r.t.Context())
	for i := range spec.Containers {
		s.serve(i)
	}
	r.locked(func() { r.sandboxes[spec.ID] = s })
	return handle{s}, nil
}

// Attach implements runtime.Runtime.
func (r *Runtime) Attach(id, _, _ string, _ runtime.Limits) (runtime.Sandbox, error) {
	if s := r.Sandbox(id); s != nil && s.alive.Err() == nil {
		return handle{s}, nil
	}
	return nil, runtime.ErrGone
}

// Remove implements runtime.Runtime.
func (r *Runtime) Remove(id, _ string) error {
	if s := r.Sandbox(id); s != nil {
		s.Kill(runtime.ErrGone)
		r.locked(func() { delete(r.sandboxes, id) })
	}
	return nil
}

// Sandbox is a test's side of a sandbox.
type Sandbox struct {
	// Kill ends the sandbox's kernel, with the cause that Wait returns.
	Kill context.CancelCauseFunc

	r      *Runtime
	dir    string
	alive  context.Context
	stalls chan struct{}
	agents []net.Addr

	busy  bool
	state State
}

// State is what a sandbox holds.
type State struct {
	Frozen, Limited bool
	// FromFiles is true if it started from files alone. Changed is for a test to set, and a save clears it.
	FromFiles, Changed bool
	// Unhealthy makes the servers on every port answer 500.
	Unhealthy bool
	// Commands has the latest run of each container's command. They are all that a checkpoint holds.
	Commands []Command
}

// Command is one run of a container's command. Any signal ends it, unless it IgnoresSignals.
type Command struct {
	Attempt               uint32
	Ended, IgnoresSignals bool
	ExitCode              int32
}

// Edit changes the sandbox, and returns a copy of what it then holds. change may be nil.
func (s *Sandbox) Edit(change func(*State)) (state State) {
	s.r.locked(func() {
		if change != nil {
			change(&s.state)
		}
		state = s.state
		state.Commands = slices.Clone(state.Commands)
	})
	return state
}

// Stall ends one context of WhileProgressing with ErrStalled, and waits for there to be one.
func (s *Sandbox) Stall() { s.stalls <- struct{}{} }

// Dial connects to a port of the sandbox.
func (s *Sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	if s == nil || s.alive.Err() != nil {
		return nil, syscall.ECONNREFUSED
	}
	if !runtime.IsAgentPort(port) {
		port = runtime.AgentPort(0)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", s.agents[port-runtime.AgentPort(0)].String())
}

func (s *Sandbox) await(ctx context.Context, condition func(State) bool) error {
	return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) { return condition(s.Edit(nil)), nil })
}

// serve starts a container's agent. It answers nothing while the sandbox is frozen.
func (s *Sandbox) serve(container int) {
	mux := http.NewServeMux()
	mux.Handle(agentv1.NewContainerHandler(agent{s: s, i: container}))
	mux.Handle(processpb.NewProcessHandler(agent{}))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		if s.Edit(nil).Unhealthy {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.await(r.Context(), func(state State) bool { return !state.Frozen }) == nil {
			mux.ServeHTTP(w, r)
		}
	}))
	s.agents = append(s.agents, server.Listener.Addr())
	context.AfterFunc(s.alive, func() { _ = server.Config.Close() })
}

type agent struct {
	agentv1.UnimplementedContainerHandler
	processpb.UnimplementedProcessHandler
	s *Sandbox
	i int
}

// edit changes the container's command, and returns its attempt.
func (a agent) edit(change func(*Command)) *agentv1.Attempt {
	c := a.s.Edit(func(s *State) { change(&s.Commands[a.i]) }).Commands[a.i]
	if c.Attempt == 0 {
		return nil
	}
	return &agentv1.Attempt{Number: c.Attempt, Ended: c.Ended, ExitCode: c.ExitCode}
}

func (a agent) Configure(context.Context, *connect.Request[agentv1.ConfigureRequest]) (*connect.Response[agentv1.ConfigureResponse], error) {
	return connect.NewResponse(&agentv1.ConfigureResponse{Attempt: a.edit(func(*Command) {})}), nil
}

func (a agent) Run(_ context.Context, r *connect.Request[agentv1.RunRequest]) (*connect.Response[agentv1.RunResponse], error) {
	return connect.NewResponse(&agentv1.RunResponse{Attempt: a.edit(func(c *Command) {
		if c.Attempt != r.Msg.GetAttempt() {
			*c = Command{Attempt: r.Msg.GetAttempt()}
		}
	})}), nil
}

func (a agent) Wait(ctx context.Context, _ *connect.Request[agentv1.WaitRequest]) (*connect.Response[agentv1.WaitResponse], error) {
	err := a.s.await(ctx, func(s State) bool { return s.Commands[a.i].Ended && !s.Frozen })
	return connect.NewResponse(&agentv1.WaitResponse{Attempt: a.edit(func(*Command) {})}), err
}

func (a agent) Signal(_ context.Context, r *connect.Request[agentv1.SignalRequest]) (*connect.Response[agentv1.SignalResponse], error) {
	a.edit(func(c *Command) {
		if !c.Ended && !c.IgnoresSignals {
			c.Ended, c.ExitCode = true, 128+r.Msg.GetSignal()
		}
	})
	return connect.NewResponse(&agentv1.SignalResponse{}), nil
}

func (agent) List(context.Context, *connect.Request[processpb.ListRequest]) (*connect.Response[processpb.ListResponse], error) {
	return connect.NewResponse(&processpb.ListResponse{}), nil
}

// handle implements runtime.Sandbox.
type handle struct{ *Sandbox }

// exclusive makes one of the calls that must not overlap.
func (h handle) exclusive(ctx context.Context, op Op, effect func(*State)) error {
	h.r.locked(func() {
		if h.busy {
			h.r.t.Errorf("%s overlaps another call", op)
		}
		h.busy = true
	})
	defer h.r.locked(func() { h.busy = false })
	if err := cmp.Or(h.r.hook(ctx, op), ctx.Err()); err != nil {
		return err
	}
	if h.alive.Err() != nil {
		return runtime.ErrGone
	}
	h.Edit(effect)
	return nil
}

func (h handle) setFrozen(ctx context.Context, op Op, frozen bool) error {
	return h.exclusive(ctx, op, func(s *State) {
		if s.Frozen == frozen {
			h.r.t.Errorf("%s of a sandbox with Frozen = %t", op, frozen)
		}
		s.Frozen = frozen
	})
}

func (h handle) Save(ctx context.Context, to runtime.Checkpoint) (err error) {
	h.Edit(func(s *State) { s.Limited = false })
	failure := h.exclusive(ctx, Save, func(s *State) {
		s.Changed = false
		text, _ := json.Marshal(s.Commands)
		err = os.WriteFile(filepath.Join(to.Dir, "commands"), text, 0o600)
	})
	return cmp.Or(failure, err)
}

func (h handle) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-h.alive.Done():
		return context.Cause(h.alive)
	}
}

func (h handle) WhileProgressing(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-ctx.Done():
		case <-h.stalls:
			cancel(runtime.ErrStalled)
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (h handle) Limit() error {
	return h.exclusive(h.alive, Limit, func(s *State) { s.Limited = true })
}

func (h handle) AwaitRestore(ctx context.Context) error              { return h.r.hook(ctx, AwaitRestore) }
func (h handle) Freeze(ctx context.Context) error                    { return h.setFrozen(ctx, Freeze, true) }
func (h handle) Thaw(ctx context.Context) error                      { return h.setFrozen(ctx, Thaw, false) }
func (h handle) HasChanged(context.Context) (bool, error)            { return h.Edit(nil).Changed, nil }
func (h handle) StateDir() string                                    { return h.dir }
func (handle) Share(context.Context, runtime.Checkpoint) error       { return nil }
func (handle) Trim(context.Context) error                            { return nil }
func (handle) LayerBytes() int64                                     { return 0 }
func (handle) MemoryBytes() (int64, error)                           { return 0, nil }
func (handle) StallMemory(context.Context, time.Duration) error      { return nil }
func (handle) KillLargest(context.Context, runtime.Candidates) error { return errors.ErrUnsupported }
func (handle) OutOfMemory() error                                    { return nil }
func (handle) Usage() (runtime.Usage, error)                         { return runtime.Usage{}, nil }
func (handle) Footprint() (runtime.Footprint, error) {
	return runtime.Footprint{MemoryBytes: 1 << 20}, nil
}
func (handle) Close() error { return nil }
