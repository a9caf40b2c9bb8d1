package archive_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"paddock.dev/paddock/internal/archive"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pack(t *testing.T, path string) *bytes.Buffer {
	t.Helper()
	var buf bytes.Buffer
	check(t, archive.Pack(&buf, path))
	return &buf
}

// describe returns all that a copy must keep of the tree at root.
func describe(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, root)
		if target, err := os.Readlink(path); err == nil {
			tree[name] = "link to " + target
			return nil
		}
		content, _ := os.ReadFile(path) // A directory has none.
		tree[name] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		return nil
	}))
	return tree
}

func TestRoundTrip(t *testing.T) {
	src := t.TempDir() + "/src"
	check(t, os.MkdirAll(src+"/locked/empty", 0o750))
	check(t, os.WriteFile(src+"/locked/"+strings.Repeat("é", 120), []byte("long"), 0o600))
	check(t, os.WriteFile(src+"/run", []byte("#!/bin/sh"), 0o755))
	check(t, os.Chtimes(src+"/run", time.Time{}, time.Unix(1e9, 123)))
	check(t, os.Symlink("/nowhere", src+"/link"))
	check(t, os.Chmod(src+"/locked", 0o500))

	for _, tc := range []struct{ name, from, dest, lands string }{
		{"a tree into a directory", "", "", "/src"},
		{"a tree as a new name", "", "/new", "/new"},
		{"a tree, both with slashes", "/", "/new/", "/new"},
		{"a file into a directory", "/run", "/", "/run"},
		{"a file as a new name", "/run", "/new", "/new"},
		{"a file over a file", "/run", "/old", "/old"},
		{"a link", "/link", "", "/link"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.WriteFile(dir+"/old", []byte("a longer, older content"), 0o400))
			check(t, archive.Unpack(pack(t, src+tc.from), dir+tc.dest))
			if diff := cmp.Diff(describe(t, filepath.Clean(src+tc.from)), describe(t, dir+tc.lands)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRefusalsLoseNothing(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/big", make([]byte, 10_000), 0o644))
	check(t, os.WriteFile(dir+"/old", []byte("precious"), 0o644))
	pipe := t.TempDir() + "/pipe"
	check(t, syscall.Mkfifo(pipe, 0o644))
	redirected, err := os.Create(t.TempDir() + "/output")
	check(t, err)
	defer redirected.Close()
	stdout := t.TempDir() + "/stdout"
	check(t, os.Symlink(fmt.Sprint("/proc/self/fd/", redirected.Fd()), stdout))
	for name, err := range map[string]error{
		"a missing source":          archive.Pack(new(bytes.Buffer), dir+"/missing"),
		"a device":                  archive.Pack(new(bytes.Buffer), os.DevNull),
		"an empty archive":          archive.Unpack(new(bytes.Buffer), dir),
		"a broken stream":           archive.Unpack(bytes.NewReader(pack(t, dir+"/big").Bytes()[:5000]), dir+"/old"),
		"a tree over a file":        archive.Unpack(pack(t, t.TempDir()), dir+"/old"),
		"a file over a pipe":        archive.Unpack(pack(t, dir+"/big"), pipe),
		"a file over /dev/stdout":   archive.Unpack(pack(t, dir+"/big"), stdout),
		"a missing parent":          archive.Unpack(pack(t, dir+"/big"), dir+"/missing/new"),
		"a file into a missing dir": archive.Unpack(pack(t, dir+"/big"), dir+"/missing/"),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if left := describe(t, dir); len(left) != 3 || !strings.HasSuffix(left["/old"], "precious") {
		t.Errorf("the directory now holds %.100q", left)
	}
}

func TestNothingIsWrittenOutsideDest(t *testing.T) {
	dir := t.TempDir()
	outside := dir + "/outside"
	check(t, os.Mkdir(outside, 0o755))
	check(t, os.WriteFile(outside+"/f", []byte("precious"), 0o644))
	before := describe(t, outside)
	names := []string{"top", "top/a", "top/a", "top/a/f", "top/a/outside", "top/a/outside/f", "top/../outside/f", "../outside/f", "outside/f", outside + "/f"}
	targets := []string{"..", "outside", "../outside", "../outside/f", outside, outside + "/f"}
	types := []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeSymlink, tar.TypeLink}

	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var buf bytes.Buffer
		tw := tar.NewWriter(&buf)
		for i := range 4 {
			header := &tar.Header{Name: names[random.IntN(len(names))], Typeflag: types[random.IntN(len(types))], Linkname: targets[random.IntN(len(targets))], Mode: 0o6777}
			if i == 0 && random.IntN(4) > 0 {
				header.Name, header.Typeflag = "top", tar.TypeDir
			}
			check(t, tw.WriteHeader(header))
		}
		check(t, tw.Close())
		_ = archive.Unpack(&buf, dir+"/dest") // Most are refused.
		if info, err := os.Lstat(dir + "/dest"); err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
			t.Fatalf("dest has mode %v", info.Mode())
		}
		check(t, os.RemoveAll(dir+"/dest"))
		if diff := cmp.Diff(before, describe(t, outside)); diff != "" {
			t.Fatal(diff)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("beside dest are %v", entries)
	}
}
