package copyin

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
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

func TestLinksAndModes(t *testing.T) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	dest, outside := t.TempDir(), t.TempDir()+"/outside"
	err := errors.Join(
		w.WriteHeader(&tar.Header{Name: "src/a", Mode: 0o644}),
		w.WriteHeader(&tar.Header{Name: "src/b", Typeflag: tar.TypeLink, Linkname: "src/a"}),
		os.Symlink(outside, dest+"/a"),
		Run(&archive, Step{Source: "src", Dest: dest, Owner: strconv.Itoa(os.Getuid()), Mode: "0750"}),
	)
	a, errA := os.Lstat(dest + "/a")
	b, errB := os.Lstat(dest + "/b")
	if err := errors.Join(err, errA, errB); err != nil {
		t.Fatal(err)
	}
	if a.Mode() != 0o750 || !os.SameFile(a, b) {
		t.Errorf("a has mode %v and b %v, want one file in place of the link", a.Mode(), b.Mode())
	}
}
