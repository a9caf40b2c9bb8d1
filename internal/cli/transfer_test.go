package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"paddock.dev/paddock/internal/archive"
)

func TestUnpackOnlyTakesTheNameAskedFor(t *testing.T) {
	source := filepath.Join(t.TempDir(), "report")
	if err := os.WriteFile(source, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	var packed bytes.Buffer
	if err := archive.Pack(&packed, source); err != nil {
		t.Fatal(err)
	}
	for asked, want := range map[string]bool{"report": true, "other": false} {
		dest := t.TempDir()
		err := unpackOnly(bytes.NewReader(packed.Bytes()), asked, dest)
		text, _ := os.ReadFile(filepath.Join(dest, "report"))
		if (err == nil) != want || (string(text) == "text") != want {
			t.Errorf("asking for %q: error %v, and the file holds %q", asked, err, text)
		}
	}
}

func TestPipeReportsTheSideThatFailedFirst(t *testing.T) {
	cause := errors.New("the cause")
	flood := func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return fmt.Errorf("writing: %w", err)
	}
	drain := func(r io.Reader) error {
		_, err := io.ReadAll(r)
		return fmt.Errorf("reading: %w", err)
	}
	for side, err := range map[string]error{
		"producer": pipe(func(io.Writer) error { return cause }, drain),
		"consumer": pipe(flood, func(io.Reader) error { return cause }),
	} {
		if fmt.Sprint(err) != cause.Error() {
			t.Errorf("the %s failed, and pipe returned: %v", side, err)
		}
	}
}
