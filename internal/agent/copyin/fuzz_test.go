package copyin

import (
	"strings"
	"testing"
)

// FuzzTarget checks that no entry of an archive is placed outside the destination.
func FuzzTarget(f *testing.F) {
	for _, seed := range [][2]string{{"src", "src/a"}, {"src/*.go", "src/a.go"}, {".", "../a"}, {"..", ".."}, {"*", "/etc/passwd"}, {"/", "/"}} {
		f.Add(seed[0], seed[1], false)
	}
	f.Fuzz(func(t *testing.T, source, name string, isDir bool) {
		target, err := copier{Source: source, Dest: "/app/dest", intoDir: true}.target(name, isDir)
		if err == nil && !strings.HasPrefix(target+"/", "/app/dest/") {
			t.Errorf("it goes to %s", target)
		}
	})
}
