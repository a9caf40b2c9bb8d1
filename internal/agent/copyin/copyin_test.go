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

func TestAnArchivesLinksLeadNothingOutOfDest(t *testing.T) {
	outside := t.TempDir()
	link := func(name, to string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: to}
	}
	hard := func(name, to string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: to} }
	for name, tc := range map[string]struct {
		entries []tar.Header
		refused bool
	}{
		"through a link":             {[]tar.Header{link("src/l", outside), {Name: "src/l/new"}}, true},
		"through Dest":               {[]tar.Header{link("src", outside), {Name: "src/new"}}, true},
		"through two links":          {[]tar.Header{link("src/l", outside), link("src/m", "l"), {Name: "src/m/d/new"}}, true},
		"through a link's twin":      {[]tar.Header{link("src/l", outside), hard("src/m", "src/l"), {Name: "src/m/new"}}, true},
		"a twin of a file there":     {[]tar.Header{link("src/l", outside), hard("src/m", "src/l/kept")}, true},
		"the mode of a twin":         {[]tar.Header{link("src/l", outside+"/kept"), hard("src/m", "src/l")}, false},
		"through a link kept within": {[]tar.Header{{Name: "src/d/", Mode: 0o755}, link("src/l", "d"), {Name: "src/l/new"}}, false},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		err := os.WriteFile(outside+"/kept", nil, 0o600)
		for _, entry := range tc.entries {
			err = errors.Join(err, w.WriteHeader(&entry))
		}
		if err != nil {
			t.Fatal(err)
		}
		err = Run(&archive, Step{Source: "src", Dest: t.TempDir() + "/dest", Owner: strconv.Itoa(os.Getuid())})
		if (err != nil) != tc.refused {
			t.Errorf("%s: got %v, want refused = %t", name, err, tc.refused)
		}
		there, _ := os.ReadDir(outside)
		if kept, err := os.Stat(outside + "/kept"); err != nil || kept.Mode() != 0o600 || len(there) != 1 {
			t.Fatalf("%s: outside are %v, and the file is %v (%v)", name, there, kept, err)
		}
	}
}
