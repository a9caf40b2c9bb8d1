//go:build soak

// Package programs runs other projects' own tests in a sandbox that is forked again and again, and
// expects what they report on stock gVisor when left alone.
package programs

import (
	_ "embed"
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"paddock.dev/paddock/test/harness"
)

//go:embed run.sh
var script string

func TestProgramsBehaveInForksAsOnStockGVisor(t *testing.T) {
	p := harness.NewForTest(t)
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	start := func(sandbox string) {
		p.CLI(t, "create", sandbox)
		check(p.InstallWorkloads(t.Context(), sandbox))
		p.CLI(t, "exec", sandbox, "--", "sh", "-c", `setsid sh -c "$0" >/root/results 2>&1 </dev/null &`, script)
	}
	results := func(sandbox string) []string {
		return strings.Split(p.CLI(t, "exec", sandbox, "--", "cat", "/root/results"), "\n")
	}
	finished := func(sandbox string) bool {
		lines := results(sandbox)
		return lines[len(lines)-1] == "finished"
	}

	check(p.Start())
	stock, err := p.AddStockNode()
	check(err)
	start("stock")
	_, err = p.AddNodes(1)
	check(errors.Join(err, p.Cordon(stock.Name, true)))
	current, forks := "patched", 0
	for start(current); !finished(current); forks++ {
		time.Sleep(2 * time.Second)
		parent := current
		current = path.Base(p.CLI(t, "fork", parent, "--ttl", "24h", "-o", "name"))
		p.CLI(t, "rm", parent)
	}
	for !finished("stock") {
		time.Sleep(time.Second)
	}

	want, got := results("stock"), results(current)
	t.Logf("through %d forks:\n%s", forks, strings.Join(got, "\n"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("stock gVisor (-) and the forks (+) differ:\n%s", diff)
	}
	if passed := strings.Count(strings.Join(want, "\n"), " exited with 0"); passed < len(want)/4 {
		t.Errorf("only %d pass even on stock gVisor, so this shows little", passed)
	}
}
