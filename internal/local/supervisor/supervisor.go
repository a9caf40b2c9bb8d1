// Package supervisor keeps child processes running, and makes sure that none outlives its parent.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	firstDelay = 100 * time.Millisecond
	maxDelay   = 5 * time.Second
	// The backoff is reset once a process has run for this long.
	stableAfter = 30 * time.Second

	logMegabytes = 10
	logBackups   = 2
	// How long to wait for output from a dead process's own children, which may live on.
	outputGrace = 100 * time.Millisecond
)

// Spec describes a process to keep running.
type Spec struct {
	Path string
	Args []string
	Dir  string
	// Env is added to this process's environment.
	Env []string
	// Log is the file that takes its output. It is rotated.
	Log string
	// Grace is the time it gets between SIGTERM and SIGKILL. With none, it is killed at once.
	Grace time.Duration
	// Within, if set, calls its argument on a thread whose namespaces the process should have.
	Within func(func() error) error
	// OnExit is called at each unexpected exit, with the number of exits in a row.
	OnExit func(err error, streak int)
}

// Process is a supervised process.
type Process struct {
	spec Spec

	mu sync.Mutex
	// stop ends the process and waits for it. It is nil after Stop.
	stop func()
}

// Start runs a process, and restarts it with exponential backoff whenever it exits.
func Start(spec Spec) *Process {
	return &Process{spec: spec, stop: begin(spec)}
}

// Stop ends the process and waits for it. It may be called twice, and on nil.
func (p *Process) Stop() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
}

// Restart ends the process and runs it again at once, unless it has been stopped.
func (p *Process) Restart() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.stop()
		p.stop = begin(p.spec)
	}
}

func begin(spec Spec) (stop func()) {
	return Go(context.Background(), func(ctx context.Context) { supervise(ctx, spec) })
}

// Go calls run in a goroutine. stop cancels run's context and waits for it, and may be called twice.
func Go(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func supervise(ctx context.Context, spec Spec) {
	log := &lumberjack.Logger{Filename: spec.Log, MaxSize: logMegabytes, MaxBackups: logBackups}
	defer log.Close()

	run := func() error { return runOnce(ctx, spec, lossyWriter{log}) }
	for streak := 1; ; streak++ {
		started := time.Now()
		var err error
		if spec.Within != nil {
			err = spec.Within(run)
		} else {
			err = run()
		}
		if ctx.Err() != nil {
			return
		}
		ran := time.Since(started)
		if ran > stableAfter {
			streak = 1
		}
		spec.OnExit(err, streak)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay(streak, ran)):
		}
	}
}

// delay spaces out the starts, so the time that a process has run counts as waited.
func delay(streak int, ran time.Duration) time.Duration {
	const enoughDoublings = 16
	return max(0, min(firstDelay<<min(streak-1, enoughDoublings), maxDelay)-ran)
}

// runOnce returns why the process ended, which is never nil.
func runOnce(ctx context.Context, spec Spec, log lossyWriter) error {
	// The kernel sends Pdeathsig when the thread that forked ends, so that thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd := exec.CommandContext(ctx, spec.Path, spec.Args...)
	cmd.Dir = spec.Dir
	cmd.Env = append(os.Environ(), spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	// In a session of its own, it is out of reach of the terminal's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = max(spec.Grace, outputGrace)
	if spec.Grace > 0 {
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting: %w", err)
	}
	if err := cmd.Wait(); err != nil {
		return err
	}
	return errors.New("exit status 0")
}

// lossyWriter drops what it cannot write. Otherwise a full disk would break the process's pipe.
type lossyWriter struct{ log *lumberjack.Logger }

func (w lossyWriter) Write(p []byte) (int, error) {
	_, _ = w.log.Write(p)
	return len(p), nil
}
