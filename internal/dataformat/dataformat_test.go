package dataformat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestClaim(t *testing.T) {
	for name, tc := range map[string]struct {
		before     fstest.MapFS
		mark, want string
	}{
		"absent":   {nil, "2\n", "<nil>"},
		"unmarked": {fstest.MapFS{"snapshots/a/manifest.json": {}}, "2\n", "<nil>"},
		"older":    {fstest.MapFS{File: {Data: []byte("1\n")}}, "2\n", "<nil>"},
		"ours":     {fstest.MapFS{File: {Data: []byte("2\r\n")}}, "2\r\n", "<nil>"},
		"newer":    {fstest.MapFS{File: {Data: []byte("3\n")}}, "3\n", "a newer Paddock wrote it in format 3"},
		"garbled":  {fstest.MapFS{File: {}}, "", "does not hold a version"},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		if tc.before != nil {
			if err := os.CopyFS(dir, tc.before); err != nil {
				t.Fatal(err)
			}
		}
		got := fmt.Sprint(Claim(dir))
		if mark, err := os.ReadFile(filepath.Join(dir, File)); err != nil || string(mark) != tc.mark || !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s and the mark %q (%v)", name, got, mark, err)
		}
	}
}
