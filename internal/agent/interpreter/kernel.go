package interpreter

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

//go:embed kernels/*.py
var sources embed.FS

// modules lists what each language's kernel loads, in order. The last one has main.
var modules = map[string][]string{
	"python": {"paddock_channel", "paddock_results", "paddock_python"},
	"bash":   {"paddock_channel", "paddock_bash"},
}

// bootstrap loads the modules from standard input, so that a kernel needs no file. Until IPython
// puts it back, the working directory is off the path, where a user's json.py would break imports.
const bootstrap = `import sys; sys.path[:] = filter(None, sys.path); import json, types
for name, source in json.loads(sys.stdin.readline()):
    module = sys.modules[name] = types.ModuleType(name); exec(compile(source, name, "exec"), vars(module))
module.main()`

const (
	// interruptAgain is the time between interrupts, as the first may come before its cell begins.
	interruptAgain = 2 * time.Second
	// stderrTail is how much is kept of a kernel's own complaints.
	stderrTail = 2 << 10
)

// cell is code, and the variables that hold while it runs.
type cell struct {
	Code string            `json:"code"`
	Env  map[string]string `json:"env"`
}

// kernel is a process that runs one cell at a time. kernels/paddock_channel.py has the protocol.
type kernel struct {
	process *spawn.Piped
	events  *bufio.Reader
	// stderr is complete once events has ended.
	stderr []byte
}

// startKernel starts a kernel, which is usable once awaitReady has returned.
func startKernel(spawner *spawn.Spawner, profile session.Profile, language string) (*kernel, error) {
	var program [][2]string
	for _, name := range modules[language] {
		source, err := sources.ReadFile("kernels/" + name + ".py")
		if err != nil {
			return nil, err
		}
		program = append(program, [2]string{name, string(source)})
	}
	process, err := spawner.StartPiped(spawn.Spec{Profile: profile, Argv: []string{"python3", "-c", bootstrap}}, true)
	if err != nil {
		return nil, wire.Errorf(connect.CodeOf(err), "cannot run python3, which every context needs: %s", wire.Message(err))
	}
	r, w := io.Pipe()
	k := &kernel{process: process, events: bufio.NewReader(r)}
	go func() {
		process.Relay(func(chunk []byte) { _, _ = w.Write(chunk) }, func(chunk []byte) {
			k.stderr = append(k.stderr, chunk...)
			k.stderr = k.stderr[max(0, len(k.stderr)-stderrTail):]
		})
		w.Close()
	}()
	k.send(program)
	return k, nil
}

// send leaves it to the next read to find that the kernel has ended.
func (k *kernel) send(message any) { _ = json.NewEncoder(k.process.Stdin).Encode(message) }

func (k *kernel) awaitReady() error {
	err := k.read(func([]byte) {})
	if err == nil {
		return nil
	}
	advice := ""
	if strings.Contains(string(k.stderr), "ModuleNotFoundError") {
		advice = "Python contexts need IPython's kernel, so add it to the image with `pip install ipykernel`: "
	}
	return wire.Errorf(connect.CodeFailedPrecondition, "%sthe kernel did not start: %w\n%s", advice, err, k.stderr)
}

// run passes each of a cell's events to emit, as a line of JSON. If ctx ends first, it interrupts
// the cell, and still waits for its end. An error means that the kernel has ended.
func (k *kernel) run(ctx context.Context, c cell, emit func([]byte)) error {
	earlier, _ := spawn.PIDs() // What earlier cells left running is not this one's to interrupt.
	k.send(c)
	finished := make(chan struct{})
	var interrupting sync.WaitGroup
	defer interrupting.Wait() // No interrupt may reach the next cell.
	defer close(finished)
	interrupting.Go(func() {
		for due := ctx.Done(); ; {
			select {
			case <-finished:
				return
			case <-due:
			}
			_ = k.process.Interrupt(earlier)
			next := make(chan struct{})
			time.AfterFunc(interruptAgain, func() { close(next) })
			due = next
		}
	})
	return k.read(emit)
}

func (k *kernel) read(emit func([]byte)) error {
	for {
		line, err := k.events.ReadBytes('\n')
		switch {
		case err != nil && k.process.OOMKilled() != "":
			return errors.New(k.process.OOMKilled())
		case err != nil && k.process.Wait().Signaled():
			return errors.New("its process ended with signal: " + k.process.Wait().Signal().String())
		case err != nil:
			return fmt.Errorf("its process exited with status %d", k.process.ExitCode())
		case len(line) == 1:
			return nil
		}
		emit(line)
	}
}

// kill also ends what the kernel's cells have left running.
func (k *kernel) kill() {
	_ = k.process.Kill()
	<-k.process.Done()
}
