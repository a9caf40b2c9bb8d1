package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/storage/space"
	"paddock.dev/paddock/internal/testenv"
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

// captured returns a snapshot that is durable.
func captured(t *testing.T) *files {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "pages.img"), pages, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "checkpoint.img"), []byte("kernel"), 0o600))
	m, err := describe(dir, Contents{Build: "b1"}, time.Unix(0, 0))
	must(t, err)
	f := &files{manifest: m, dir: dir}
	must(t, f.commit())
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
	f, err := receive(bytes.NewReader(sent.Bytes()), dir, nil)
	must(t, err)
	must(t, f.commit())
	want := fmt.Sprint(f.manifest, string(pages))

	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range 600 {
		stream, at := bytes.Clone(sent.Bytes()), random.IntN(sent.Len())
		if stream[at] ^= 1 << random.IntN(8); random.IntN(4) == 0 {
			stream = stream[:at]
		}
		got, err := receive(bytes.NewReader(stream), dir, nil)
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
		"format 3, and this re": func(m *manifest) { m.Format = 3 },
		`layer "../x.layer"`:    func(m *manifest) { m.Layers = map[string]int64{"../x.layer": 0} },
	} {
		f := captured(t)
		edit(f.manifest)
		var sent bytes.Buffer
		_ = f.send(&sent) // The manifest goes first, whatever then fails.
		_, err := receive(&sent, filepath.Join(t.TempDir(), "copy"), nil)
		refuses(t, err, cause)
	}
}

func TestAnyFlippedByteIsFoundOrHarmless(t *testing.T) {
	f := captured(t)
	for _, name := range []string{"checkpoint.img", "pages.img", manifestFile, checksumsFile} {
		path := filepath.Join(f.dir, name)
		whole, err := os.ReadFile(path)
		must(t, err)
		for at := 0; at < len(whole); at += 1 + len(whole)/40 {
			flipped := bytes.Clone(whole)
			flipped[at] ^= 1
			must(t, os.WriteFile(path, flipped, 0o600))
			reopened, err := openFiles(f.dir)
			if err == nil {
				err = reopened.verifyForRestore()
			}
			if err == nil && name != checksumsFile { // Damage to those alone changes no state.
				t.Errorf("byte %d of %s went unnoticed", at, name)
			}
		}
		must(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestDamageThatLeavesNoTraceIsFoundAfterARest(t *testing.T) {
	f := captured(t)
	path := filepath.Join(f.dir, "pages.img")
	rewrite(t, path, bytes.ToUpper(pages))
	hidden, err := stampOf(path)
	must(t, err)
	f.setChecksum("pages.img", checksum{CRC: checksumOf(pages), Stamp: hidden})
	must(t, f.storeChecksums())

	f.trusted = time.Now()
	must(t, f.verifyForRestore())
	f.trusted = time.Now().Add(-2 * reverifyAfter)
	refuses(t, f.verifyForRestore(), "pages.img has been altered")
	_, err = openFiles(f.dir) // As the attempt does that would fetch a good copy.
	refuses(t, err, "pages.img has been altered")
}

func TestFormats(t *testing.T) {
	const first = `{"format":1,"build":"b1","containers":[{"name":"main","image":"a","imageID":"sha256:1"}],` +
		`"capturedAt":"2026-01-01T00:00:00Z","files":{"pages.img":6}}`
	for _, tc := range []struct{ manifest, checksums, want string }{
		{first, "", "<nil>"},
		{first, fmt.Sprintf(`{"pages.img":{"crc32c":%d,"stamp":{"size":6,"modified":1,"changed":1,"links":1}}}`, checksumOf([]byte("memory"))), "<nil>"},
		{`{"format":3,"files":["pages.img"]}`, "[]", "a newer Paddock wrote it"},
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"pages.img": "memory", manifestFile: tc.manifest, checksumsFile: tc.checksums} {
			if text != "" {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
		}
		f, err := openFiles(dir)
		if err == nil {
			err = errors.Join(f.verifyForRestore(), f.storeChecksums())
		}
		if !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}

func TestATransferToAFullDiskLeavesNothing(t *testing.T) {
	var sent bytes.Buffer
	must(t, captured(t).send(&sent))
	disk := testenv.SmallDisk(t, space.Reserve+4096)
	_, err := receive(&sent, filepath.Join(disk, "copy"), nil)
	if left, _ := os.ReadDir(disk); !errors.Is(err, syscall.ENOSPC) || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestAFailedAttemptStillSaysWhatTheSnapshotNeeds(t *testing.T) {
	k, err := NewKeeper(Config{History: &History{}, Dir: t.TempDir()})
	must(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	k.Client, err = kube.NewClient(&rest.Config{Host: "127.0.0.1:1"}) // The attempt gets nowhere.
	must(t, err)
	first := &entry{object: &paddock.SandboxSnapshot{}, written: make(chan struct{}), done: make(chan struct{})}
	first.finish(captured(t), nil)
	close(first.done)
	k.begin(ended, first.object, first)
	k.Wait()
	if got := k.Contents(); len(got) != 1 || got[0].Build != "b1" {
		t.Errorf("it needs %+v", got)
	}
}

func TestACopyCannotNameAnotherBuild(t *testing.T) {
	k, sent := &Keeper{Dir: t.TempDir()}, &bytes.Buffer{}
	must(t, captured(t).send(sent))
	object := &paddock.SandboxSnapshot{UID: "uid"}
	setOutcome(&object.Status, "taker", &files{manifest: &manifest{Build: "b2"}}, nil)
	_, err := k.fetchFrom(t.Context(), remote{getFiles: func(_ context.Context, _ string, read func(io.Reader) error) error { return read(sent) }}, object, k.path(object.UID))
	refuses(t, err, "was taken by b2")
	if left, _ := os.ReadDir(k.Dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
