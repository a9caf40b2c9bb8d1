package draft_test

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/draft"
)

func TestAFileThatIsAMountIsOverwritten(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	check(errors.Join(os.WriteFile(dir+"/source", []byte("old and longer"), 0o644), os.WriteFile(dir+"/target", nil, 0o644)))
	check(unix.Mount(dir+"/source", dir+"/target", "", unix.MS_BIND, ""))
	defer func() { check(unix.Unmount(dir+"/target", unix.MNT_DETACH)) }()
	root, err := os.OpenRoot(dir)
	check(err)
	defer root.Close()

	d, err := draft.Create(root, "temp", "target")
	check(err)
	_, err = d.Write([]byte("new"))
	check(err)
	renamed, err := d.Commit()
	check(errors.Join(err, d.Close()))

	content, _ := os.ReadFile(dir + "/source")
	entries, _ := os.ReadDir(dir)
	if renamed || string(content) != "new" || len(entries) != 2 {
		t.Errorf("renamed is %v, the source holds %q, and the directory %v", renamed, content, entries)
	}
}
