// Package sdk runs E2B's own SDKs, unmodified, against one real "paddock up".
package sdk

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

var paddock *harness.Paddock

func TestMain(m *testing.M) { os.Exit(harness.Main(m, &paddock)) }

// TestSDK runs each NAME.test.mjs as subtest NAME, with the variables of "paddock env", and with
// paddock and kubectl on PATH.
func TestSDK(t *testing.T) {
	files, err := filepath.Glob("*.test.mjs")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no test files: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(file, ".test.mjs"), func(t *testing.T) { runNode(t, file) })
	}
}

func runNode(t *testing.T, file string) {
	t.Helper()
	node := exec.CommandContext(t.Context(), paddock.Node(), "--test", "--test-reporter=spec", "--test-timeout=300000", "--test-force-exit", file)
	node.Env, node.Stdout, node.Stderr = paddock.Environ(), t.Output(), t.Output()
	if err := node.Run(); err != nil {
		t.Fatal(err)
	}
}
