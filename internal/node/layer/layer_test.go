package layer

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func nameOf(data []byte) string {
	return fmt.Sprintf("%s-%08x.layer", strings.Repeat("a", 26), crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func received(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), nameOf(data))
	must(t, Receive(path, bytes.NewReader(data), int64(len(data))))
	return path
}

func TestIsName(t *testing.T) {
	good := nameOf(nil)
	for name, want := range map[string]bool{good: true, "": false, "../" + good: false, good + "\n": false, good[1:]: false, "pages.img": false} {
		if IsName(name) != want {
			t.Errorf("%q: got %t", name, !want)
		}
	}
}

func TestHolesReadAsWhatWasSent(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		file, err := os.Create(filepath.Join(dir, "sparse"))
		must(t, err)
		defer file.Close()
		var want []byte
		w := &sparseWriter{file: file}
		for _, length := range rapid.SliceOfN(rapid.IntRange(1, 4*pageBytes), 1, 8).Draw(t, "writes") {
			data := make([]byte, length)
			for _, at := range rapid.SliceOfN(rapid.IntRange(0, length-1), 0, 2).Draw(t, "bytes") {
				data[at] = 1
			}
			_, err := w.Write(data)
			must(t, err)
			want = append(want, data...)
		}
		must(t, file.Truncate(int64(len(want))))
		if got, err := os.ReadFile(file.Name()); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the file differs (%v)", err)
		}
	})
}

func TestALayerThatArrivesDamagedLeavesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), nameOf([]byte("whole")))
	for _, sent := range []string{"whale", "who", ""} {
		err := Receive(path, strings.NewReader(sent), 5)
		if _, statErr := os.Stat(path); !errors.Is(err, ErrDamaged) || statErr == nil {
			t.Errorf("%q: got %v, and the file: %v", sent, err, statErr)
		}
	}
}

func TestAStoreKeepsALayerAsLongAsSomethingLinksToIt(t *testing.T) {
	dir, first := t.TempDir(), received(t, []byte("pages"))
	s, err := Open(dir)
	must(t, errors.Join(err, s.Add("ours", first, true), s.Add("ours", first, true)))
	s, err = Open(dir)
	must(t, err)
	second := filepath.Join(t.TempDir(), filepath.Base(first))
	if s.Link("theirs", second) || !s.Link("ours", second) {
		t.Fatal("the layer should be found in its own namespace, and only there")
	}
	for _, step := range []struct {
		link string
		want int
	}{{first, 1}, {second, 0}} {
		must(t, os.Remove(step.link))
		s.Sweep(t.Context())
		if left, _ := os.ReadDir(dir); len(s.Holdings()) != step.want || len(left) != step.want {
			t.Fatalf("it holds %v, and has %v", s.Holdings(), left)
		}
	}
}

func TestAStoreTellsATouchFromDamage(t *testing.T) {
	path := received(t, []byte("pages"))
	s, err := Open(t.TempDir())
	must(t, errors.Join(err, s.Add("ours", path, false)))
	must(t, Suspect(path))
	if s.Sweep(t.Context()); s.foundDamage.Load() {
		t.Fatal("a whole layer was taken for damaged")
	}

	must(t, errors.Join(os.WriteFile(path, []byte("paces"), 0o600), os.Chtimes(path, time.Time{}, sealedAt)))
	file, err := os.Open(path)
	must(t, errors.Join(err, Verify(path)))
	defer file.Close()
	if err := s.Recheck("ours", file); !errors.Is(err, ErrDamaged) {
		t.Errorf("a layer that was at rest: got %v", err)
	}
	if s.Sweep(t.Context()); !s.foundDamage.Load() || s.Link("ours", filepath.Join(t.TempDir(), filepath.Base(path))) || Verify(path) == nil {
		t.Error("it should report the damage, and no longer offer the layer")
	}
}

func TestALayerThatNeverReachedTheDiskIsNotOffered(t *testing.T) {
	dir, path := t.TempDir(), received(t, []byte("pages"))
	s, err := Open(dir)
	must(t, errors.Join(err, s.Add("ours", path, true), os.Truncate(path, 0), Seal(path)))
	s, err = Open(dir)
	must(t, err)
	if s.Link("ours", filepath.Join(t.TempDir(), filepath.Base(path))) || !s.foundDamage.Load() {
		t.Error("it was taken for whole")
	}
}
