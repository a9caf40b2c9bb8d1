package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// waitTimeout bounds every wait, generously, so that a hang fails with the process's output, and not by the test's timeout.
const waitTimeout = 3 * time.Minute

// process is one run of "paddock up", or of a Node's daemon.
type process struct {
	cmd   *exec.Cmd
	ready bool
	done  chan struct{}
	err   error // Set before done is closed.
	wrote chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func newProcess(cmd *exec.Cmd) *process {
	// If the caller dies, the process stops cleanly. The signal comes when the forking thread ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	return &process{cmd: cmd, done: make(chan struct{}), wrote: make(chan struct{}, 1)}
}

func (up *process) start() error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(up.done)
		started <- up.cmd.Start()
		up.err = up.cmd.Wait()
	}()
	return <-started
}

// Start runs "paddock up" and returns once it is ready. It may follow Stop or Kill.
func (p *Paddock) Start() error {
	args := append([]string{"up", "--data-dir", p.DataDir, "--listen", p.Listen}, p.Flags...)
	if p.Bucket != "" {
		args = append(args, "--bucket", p.Bucket)
	}
	up := newProcess(exec.Command(filepath.Join(p.Bin, "paddock"), args...))
	up.cmd.Stdout, up.cmd.Stderr = up, up
	if err := up.start(); err != nil {
		return err
	}
	p.up = up
	if err := p.AwaitOutput("Paddock is ready"); err != nil {
		return err
	}
	up.ready = true
	return p.connect()
}

// Stop interrupts Paddock as Ctrl-C does and waits for it. It fails unless the exit code is 0.
func (p *Paddock) Stop() error {
	p.Signal(syscall.SIGINT)
	return p.Wait()
}

// Kill ends "paddock up" with SIGKILL, which leaves its sandboxes running.
func (p *Paddock) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.up.done
}

// Signal signals the process group of "paddock up", as a terminal does, unless it has exited.
func (p *Paddock) Signal(signal syscall.Signal) {
	if !p.up.exited() {
		_ = syscall.Kill(-p.PID(), signal) // It fails only if the process has exited.
	}
}

// Wait waits for "paddock up" to exit. It fails unless the exit code is 0.
func (p *Paddock) Wait() error {
	select {
	case <-p.up.done:
	case <-time.After(waitTimeout):
		p.Kill()
	}
	if p.up.err != nil {
		return fmt.Errorf("paddock up: %w, with this output:\n%s", p.up.err, p.Output())
	}
	return nil
}

// PID is the process ID of the latest "paddock up".
func (p *Paddock) PID() int { return p.up.cmd.Process.Pid }

// Output is what the latest "paddock up" has printed, on both streams.
func (p *Paddock) Output() string {
	p.up.mu.Lock()
	defer p.up.mu.Unlock()
	return p.up.output.String()
}

// AwaitOutput waits until the latest "paddock up" has printed some text.
func (p *Paddock) AwaitOutput(text string) error {
	timeout := time.After(waitTimeout)
	for {
		exited := p.up.exited()
		if strings.Contains(p.Output(), text) {
			return nil
		}
		if exited {
			return fmt.Errorf("paddock up ended (%v) without printing %q:\n%s", p.up.cmd.ProcessState, text, p.Output())
		}
		select {
		case <-p.up.wrote:
		case <-p.up.done:
		case <-timeout:
			return fmt.Errorf("paddock up did not print %q: %w:\n%s", text, os.ErrDeadlineExceeded, p.Output())
		}
	}
}

func (up *process) Write(b []byte) (int, error) {
	up.mu.Lock()
	defer up.mu.Unlock()
	select {
	case up.wrote <- struct{}{}:
	default:
	}
	return up.output.Write(b)
}

func (up *process) exited() bool {
	select {
	case <-up.done:
		return true
	default:
		return false
	}
}
