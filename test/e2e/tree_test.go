package e2e

import (
	_ "embed"
	"fmt"
	"path"
	"testing"
)

//go:embed testdata/tree.py
var tree string

func TestFilesBehaveAsInASandboxThatWasNeverCaptured(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "plain")
	u.must("create", "box")
	run := func(sandbox string, args ...string) string {
		return u.must(append([]string{"exec", sandbox, "--", "python3", "-c", tree}, args...)...)
	}
	box := "box"
	captures := []func(){
		func() { u.must("snapshot", box) },
		func() { u.must("pause", box); u.must("resume", box) },
		func() { u.must("snapshot", box); box = path.Base(u.must("fork", box, "-o", "name")) },
	}
	for round := range 12 {
		seed, capture := fmt.Sprint(round), captures[round%len(captures)]
		u.equal("the changes of round "+seed, run(box, "change", seed), run("plain", "change", seed))
		if round%4 == 3 {
			before := run(box, "stat")
			capture()
			u.equal("the attributes after round "+seed, run(box, "stat"), before)
			u.equal("the files after round "+seed, run(box, "list"), run("plain", "list"))
		}
		capture()
	}
	const removeAll = "rm -r /root/tree /dev/shm/tree; stat -f -c '%f blocks are free' /dev/shm"
	u.equal("what is left", u.sh(box, removeAll), u.sh("plain", removeAll))
}
