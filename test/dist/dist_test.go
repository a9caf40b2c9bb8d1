// Package dist tests the two ways to put Paddock on a machine, away from the checkout. It needs "make dist".
package dist

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

// sh runs a script in dir, with the checkout as $0.
func sh(t *testing.T, p *harness.Paddock, dir, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script, filepath.Dir(p.Bin))
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func runExample(t *testing.T, p *harness.Paddock, bin, examples string) {
	p.Bin = bin
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	example := exec.CommandContext(t.Context(), filepath.Join(examples, "fork", "run"))
	example.Env = p.Environ()
	if out, err := example.CombinedOutput(); err != nil || !strings.Contains(string(out), "Every check passed") {
		t.Fatalf("the fork example: %v\n%s", err, out)
	}
}

func TestArchive(t *testing.T) {
	dir := t.TempDir()
	p := harness.NewForTest(t)
	sh(t, p, dir, `tar -xf "$0"/dist/paddock-v*-linux-*.tar`)
	runExample(t, p, filepath.Join(dir, "paddock", "bin"), filepath.Join(dir, "paddock", "examples"))

	for command, why := range map[string]string{"install": "only Paddock nodes", "status": "no Installation", "uninstall": "has no Paddock that"} {
		if result := p.Run(t, "", "paddock", command); result.Code != 1 || !strings.Contains(result.Stderr, why) {
			t.Errorf("paddock %s on one machine: got %v, want a refusal with %q", command, result, why)
		}
	}
}

// The clone is given the helpers and packages that take minutes or a network to get. It builds the rest.
func TestInstallFromAClone(t *testing.T) {
	dir := t.TempDir()
	p := harness.NewForTest(t)
	sh(t, p, dir, `git clone --quiet "file://$0" clone
		mkdir clone/bin
		cp -R "$0"/bin/{libexec,kubectl} clone/bin
		cp -R "$0"/console/node_modules clone/console
		rm clone/bin/libexec/runtime/paddock-agent
		make -C clone install PREFIX="$PWD/prefix"
		mv clone/examples .
		rm -rf clone`)
	runExample(t, p, filepath.Join(dir, "prefix", "bin"), filepath.Join(dir, "examples"))
}
