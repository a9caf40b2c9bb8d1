// Package harness runs the real "paddock up" for end-to-end tests and benchmarks.
//
//	func TestMain(m *testing.M) { os.Exit(harness.Main(m, &paddock)) }
//
// It needs root, "make build", and a network namespace with no route out, as hack/isolated makes.
package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Paddock is a data directory, and the "paddock up" that may be serving it.
type Paddock struct {
	// Bin is the directory that holds paddock and kubectl.
	Bin string
	// DataDir is the data directory. It may be changed before the first Start.
	DataDir string
	// Listen is the server's address, which stays the same across restarts.
	Listen string
	// Flags are added to "paddock up".
	Flags []string
	// Bucket is the URL of a bucket for Paddock and its Nodes, or "". See Expose.
	Bucket string

	root string
	up   *process
	connection
	cluster
}

// New prepares a Paddock in a temporary directory, without starting it. Close removes it.
func New() (*Paddock, error) {
	if err := checkIsolated(); err != nil {
		return nil, err
	}
	bin, err := FindBin()
	if err != nil {
		return nil, err
	}
	listen, err := freePortPair()
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "paddock-test-")
	if err != nil {
		return nil, err
	}
	return &Paddock{Bin: bin, DataDir: filepath.Join(root, "data"), Listen: listen, root: root}, nil
}

// NewForTest is New for one test, which closes it. If the test fails, the logs are kept.
func NewForTest(t testing.TB) *Paddock {
	t.Helper()
	p, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(t.Failed()); err != nil {
			t.Error(err)
		}
	})
	return p
}

// Main runs a package's tests against one Paddock, which it stores in shared, and returns the exit code.
// If PADDOCK_TEST_DATA_DIR is set, that is its data directory, which is not removed.
func Main(m *testing.M, shared **Paddock) int {
	p, err := New()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	p.DataDir = cmp.Or(os.Getenv("PADDOCK_TEST_DATA_DIR"), p.DataDir)
	code := 1
	if err = p.Start(); err == nil {
		*shared = p
		code = m.Run()
	}
	if err := errors.Join(err, p.Close(code != 0)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// Close stops Paddock with all its sandboxes and removes its directory. With keepLogs, it says where
// the logs can still be found.
func (p *Paddock) Close(keepLogs bool) error {
	err := p.closeCluster()
	if p.up != nil && !p.up.ready {
		p.Kill()
	} else if p.up != nil {
		err = errors.Join(err, p.stopCleanly())
	}
	if err != nil {
		// Sandboxes may be running, and only a start from this directory can end them.
		return fmt.Errorf("%w\n%s is kept", err, p.DataDir)
	}
	if keepLogs {
		err = p.saveLogs()
	}
	return errors.Join(err, os.RemoveAll(p.root))
}

// stopCleanly leaves nothing running. Only a clean stop does so, and it may need a start first.
func (p *Paddock) stopCleanly() error {
	if p.up.exited() {
		if p.up.err == nil {
			return nil
		}
		if err := p.Start(); err != nil {
			return err
		}
	}
	return errors.Join(p.deleteSandboxes(), p.Stop())
}

func (p *Paddock) saveLogs() error {
	kept := p.root + "-logs"
	if err := os.Rename(filepath.Join(p.DataDir, "logs"), kept); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Paddock's logs are kept in", kept)
	return os.WriteFile(filepath.Join(kept, "up.log"), []byte(p.Output()), 0o600)
}

// FindBin looks for what "make build" made, in the working directory or above it.
func FindBin() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "bin", "libexec")); err == nil {
			return filepath.Join(dir, "bin"), nil
		}
	}
	return "", errors.New(`found no bin/libexec here or above: run "make build"`)
}
