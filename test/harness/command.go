package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Result is how a command ended.
type Result struct {
	Stdout string
	Stderr string
	Code   int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Environ is this process's environment, with Bin first on PATH and what "paddock env" exports.
func (p *Paddock) Environ() []string {
	env := append(os.Environ(), "PATH="+p.Bin+":"+os.Getenv("PATH"), "PADDOCK_DATA_DIR="+p.DataDir,
		"KUBECACHEDIR="+filepath.Join(p.root, "kubectl-cache"))
	for name, value := range p.env {
		env = append(env, name+"="+value)
	}
	return env
}

// Command prepares a program in Bin, such as paddock or kubectl, to run against this Paddock.
func (p *Paddock) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(p.Bin, program), args...)
	cmd.Env = p.Environ()
	return cmd
}

// Run runs a program in Bin on some input. Any exit code is a result, not a failure.
func (p *Paddock) Run(t testing.TB, stdin, program string, args ...string) Result {
	t.Helper()
	// Not the test's context, which has ended by the time that its clean-ups run.
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := p.Command(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		t.Fatalf("%s %q: %v\nstdout: %s\nstderr: %s", program, args, errors.Join(err, ctx.Err()), &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Must is Run for a command that has to succeed. It returns the output, trimmed of space.
func (p *Paddock) Must(t testing.TB, stdin, program string, args ...string) string {
	t.Helper()
	result := p.Run(t, stdin, program, args...)
	if result.Code != 0 {
		t.Fatalf("%s %q: %v", program, args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// CLI runs a paddock command that has to succeed, and returns its output.
func (p *Paddock) CLI(t testing.TB, args ...string) string {
	t.Helper()
	return p.Must(t, "", "paddock", args...)
}

// Kubectl runs a kubectl command that has to succeed, and returns its output.
func (p *Paddock) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return p.Must(t, "", "kubectl", args...)
}

// Node returns the path of the Node.js that "make sdk" installs.
func (p *Paddock) Node() string { return filepath.Join(p.Bin, "..", ".cache", "conda", "bin", "node") }
