package snapshot

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refuses(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

var pages = bytes.Repeat([]byte("memory"), 700)

// captured returns a snapshot that is durable, and has no checksums yet.
func captured(t *testing.T) *files {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "pages.img"), pages, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "checkpoint.img"), []byte("kernel"), 0o600))
	m, err := describe(dir, Contents{Build: "b1"}, time.Unix(0, 0))
	must(t, err)
	f := &files{manifest: m, dir: dir}
	must(t, f.commit(f.dir))
	return f
}

// rewrite replaces a file's contents and hides that from all but its change time.
func rewrite(t *testing.T, path string, contents []byte) {
	before, err := stampOf(path)
	must(t, err)
	for now := before; now.Changed == before.Changed; { // The filesystem's clock is coarse.
		must(t, os.WriteFile(path, contents, 0o600))
		must(t, os.Chtimes(path, time.Time{}, time.Unix(0, before.Modified)))
		now, err = stampOf(path)
		must(t, err)
	}
}

func TestDamageOnDiskIsFound(t *testing.T) {
	for cause, damage := range map[string]func(path string){
		"pages.img has been altered":  func(path string) { rewrite(t, path, bytes.ToUpper(pages)) },
		"has 1 bytes and should have": func(path string) { must(t, os.Truncate(path, 1)) },
		"pages.img is missing":        func(path string) { must(t, os.Remove(path)) },
	} {
		f := captured(t)
		must(t, f.seal())
		damage(filepath.Join(f.dir, "pages.img"))
		refuses(t, f.verify(), cause)
		_, err := openFiles(f.dir)
		refuses(t, err, cause)
		if f.send(&bytes.Buffer{}) == nil {
			t.Errorf("it was sent although %s", cause)
		}
	}
}

func TestOnlyTouchedFilesAreRead(t *testing.T) {
	f := captured(t)
	must(t, f.seal())
	path := filepath.Join(f.dir, "pages.img")
	rewrite(t, path, pages)
	must(t, f.verify())

	// With a wrong checksum on record, any reading of the file would show.
	f, err := openFiles(f.dir)
	must(t, err)
	known := f.checksums["pages.img"]
	known.CRC++
	f.checksums["pages.img"] = known
	must(t, f.verify())
	must(t, f.link(f.dir, t.TempDir()))
	must(t, f.verify())
}

func TestATransferGivesTheSameFilesOrAnError(t *testing.T) {
	var sent bytes.Buffer
	must(t, captured(t).send(&sent))
	dir := filepath.Join(t.TempDir(), "copy")
	f, err := receive(bytes.NewReader(sent.Bytes()), dir)
	must(t, err)
	must(t, f.commit(f.dir))
	want := fmt.Sprint(f.manifest, string(pages))

	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range 600 {
		stream, at := bytes.Clone(sent.Bytes()), random.IntN(sent.Len())
		if stream[at] ^= 1 << random.IntN(8); random.IntN(4) == 0 {
			stream = stream[:at]
		}
		got, err := receive(bytes.NewReader(stream), dir)
		if err != nil {
			got, refused = f, refused+1 // What was there must be untouched.
		}
		onDisk, err := os.ReadFile(filepath.Join(dir, "pages.img"))
		if must(t, err); fmt.Sprint(got.manifest, string(onDisk)) != want {
			t.Fatalf("damage at byte %d went unnoticed: %+v", at, got.manifest)
		}
	}
	if left, _ := filepath.Glob(dir + "*"); refused < 300 || len(left) != 1 {
		t.Errorf("%d transfers were refused, and left %v", refused, left)
	}
}

func TestAManifestNamesOnlyItsOwnFiles(t *testing.T) {
	for cause, edit := range map[string]func(*manifest){
		`name "../x.img"`:       func(m *manifest) { m.Files["../x.img"] = 0 },
		`name "manifest.json"`:  func(m *manifest) { m.Files[manifestFile] = 0 },
		`name "../../usr/bin"`:  func(m *manifest) { m.Build = "../../usr/bin" },
		"format 2, and this re": func(m *manifest) { m.Format = 2 },
	} {
		f := captured(t)
		edit(f.manifest)
		var sent bytes.Buffer
		_ = f.send(&sent) // The manifest goes first, whatever then fails.
		_, err := receive(&sent, filepath.Join(t.TempDir(), "copy"))
		refuses(t, err, cause)
	}
}
