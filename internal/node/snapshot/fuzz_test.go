package snapshot

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FuzzReceive damages a stream, and checks that it yields the exact files or nothing at all.
func FuzzReceive(f *testing.F) {
	for _, at := range []uint16{0, 124, 520, 1536, 3000, 7200, 7700} {
		f.Add(at, uint16(1), []byte("x"))
		f.Add(at, uint16(65535), []byte{})
	}
	f.Add(uint16(0), uint16(0), []byte{})
	f.Fuzz(func(t *testing.T, at, cut uint16, insert []byte) {
		var sent bytes.Buffer
		must(t, captured(t).send(&sent))
		before := sent.Next(int(at))
		sent.Next(int(cut))
		parent := t.TempDir()
		dir := filepath.Join(parent, "copy")
		got, err := receive(bytes.NewReader(bytes.Join([][]byte{before, insert, sent.Bytes()}, nil)), dir, nil)
		left, _ := os.ReadDir(parent)
		if err != nil {
			if len(left) > 0 || int(cut)+len(insert) == 0 {
				t.Fatalf("%v, which left %v", err, left)
			}
			return
		}
		for name, want := range map[string][]byte{"pages.img": pages, "checkpoint.img": []byte("kernel")} {
			if content, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(content, want) {
				t.Errorf("%s was accepted, though damaged", name)
			}
		}
		if len(left) != 1 || len(got.Files) != 2 || got.Build != "b1" {
			t.Errorf("accepted %+v, and left %v", got.manifest, left)
		}
	})
}

// FuzzChecksums checks that no file of checksums lets other bytes pass for those that it was written for.
func FuzzChecksums(f *testing.F) {
	for _, seed := range []string{``, `null`, `{}`, `{"pages.img": {"crc32c": 1}}`, `{"../x": {}}`, `{"pages.img": null}`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		dir := captured(t).dir
		must(t, os.WriteFile(filepath.Join(dir, checksumsFile), text, 0o600))
		if opened, err := openFiles(dir); err == nil {
			if known, ok := opened.known()["pages.img"]; ok && known.CRC != checksumOf(pages) {
				t.Errorf("the checksum %08x was believed", known.CRC)
			}
		}
	})
}
