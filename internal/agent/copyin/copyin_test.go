package copyin

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// archiveOf holds empty files and, for names that end in a slash, directories.
func archiveOf(t *testing.T, names string) *bytes.Buffer {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for name := range strings.FieldsSeq(names) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755}); err != nil {
			t.Fatal(err)
		}
	}
	return &archive
}

func TestWhereEntriesGo(t *testing.T) {
	for _, tc := range []struct{ source, entries, dest, want string }{
		{"src/a", "src/a", "/new/b", "new/b"},
		{"src/a", "src/a", "/new/", "new/a"},
		{"src/a", "src/a", "", "a"},
		{"./src/", "src/ src/a src/b/ src/b/c", "/new", "new/a new/b/c"},
		{".", "./ a b/ b/c", "/new", "new/a new/b/c"},
		{"src/**/*.js", "src/a.js src/b/c.js", "/new", "new/a.js new/b/c.js"},
		{"package*.json", "package.json", "/new", "new/package.json"},
		{"src/[id].js", "src/[id].js", "/page.js", "page.js"},
		{"src", "src/ src/../../out", "/new", `copying "src/../../out": it is not part of "src"`},
		{".", "/out", "/new", `copying "/out": it is not part of "."`},
	} {
		root := t.TempDir()
		var got []string
		owner := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
		if err := Run(archiveOf(t, tc.entries), Step{Source: tc.source, Dest: root + tc.dest, Owner: owner}); err != nil {
			got = append(got, err.Error())
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				got = append(got, name)
			}
			return err
		})
		if err != nil || strings.Join(got, " ") != tc.want {
			t.Errorf("COPY %s %s: got %q, %v, want %s", tc.source, tc.dest, got, err, tc.want)
		}
	}
}
