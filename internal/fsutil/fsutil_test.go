package fsutil

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestBlocksAreCountedInFragments(t *testing.T) {
	for _, unit := range []struct{ bsize, frsize int64 }{{4096, 4096}, {1 << 20, 4096}, {4096, 0}} {
		d := Disk{unix.Statfs_t{Bsize: unit.bsize, Frsize: unit.frsize, Blocks: 10, Bfree: 3, Bavail: 2}}
		if got, want := [3]int64{d.Size(), d.Used(), d.Available()}, [3]int64{10 * 4096, 7 * 4096, 2 * 4096}; got != want {
			t.Errorf("%+v: got %v, want %v", unit, got, want)
		}
	}
}

func TestOnlyAPathThatExistsIsMeasured(t *testing.T) {
	dir := t.TempDir()
	if d, err := Statfs(dir); err != nil || d.Size() <= 0 {
		t.Errorf("got %d bytes: %v", d.Size(), err)
	}
	if _, err := Statfs(filepath.Join(dir, "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
