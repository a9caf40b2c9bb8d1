package archive_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock.dev/paddock/internal/archive"
)

// FuzzUnpack builds an archive from lines of "TYPE NAME [LINK]", and checks that nothing beside the
// destination changes, and that no set-ID file is made. Every path that it tries is in its own directory.
func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{
		"5 top\n0 top/a\n5 top/b\n2 top/b/c ../a", "5 top\n2 top/l ..\n0 top/l/kept", "5 top\n0 top/../kept", "2 top ../kept\n0 top",
		"5 .\n2 l /kept\n0 l", "5 top\n5 top/d\n2 top/d ..\n5 top/d/x", "5 top\n1 top/h ../kept",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if strings.Count(script, "..") > 3 {
			return
		}
		base := t.TempDir()
		parent := filepath.Join(base, "1", "2", "3")
		dest := filepath.Join(parent, "dest")
		check(t, os.MkdirAll(dest, 0o755))
		check(t, os.WriteFile(filepath.Join(parent, "kept"), []byte("kept"), 0o600))
		within := func(path string) string {
			if filepath.IsAbs(path) {
				return parent + path
			}
			return path
		}
		var stream bytes.Buffer
		entries := tar.NewWriter(&stream)
		for line := range strings.Lines(script) {
			if words := append(strings.Fields(line), ""); len(words) > 2 {
				_ = entries.WriteHeader(&tar.Header{Typeflag: words[0][0], Name: within(words[1]), Linkname: within(words[2]), Mode: 0o6777})
			}
		}
		_ = entries.Close()
		outside := func() map[string]fs.FileMode {
			modes := map[string]fs.FileMode{}
			check(t, filepath.Walk(base, func(path string, info fs.FileInfo, err error) error {
				if err == nil && (!strings.HasPrefix(path+"/", dest+"/") || info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0) {
					modes[path] = info.Mode()
				}
				return err
			}))
			return modes
		}
		before := outside()
		_ = archive.Unpack(&stream, dest)
		if kept, _ := os.ReadFile(filepath.Join(parent, "kept")); string(kept) != "kept" || !maps.Equal(outside(), before) {
			t.Errorf("%v became %v", before, outside())
		}
	})
}
