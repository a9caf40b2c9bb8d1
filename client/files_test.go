package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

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

// oldAgent runs commands on this machine, as a sandbox would whose agent cannot write files. It cuts
// their input off after so many bytes.
type oldAgent struct {
	Transport
	inputBytes int64
}

func (a oldAgent) Exec(ctx context.Context, _ client.ObjectKey, cmd Command) (int, error) {
	if cmd.Args[0] == agentPath {
		cmd.Args = []string{"sh", "-c", "echo usage: >&2; exit 1"}
	}
	process := exec.CommandContext(ctx, cmd.Args[0], cmd.Args[1:]...)
	if process.Stdout, process.Stderr = cmd.Stdout, cmd.Stderr; cmd.Stdin != nil {
		process.Stdin = io.LimitReader(cmd.Stdin, a.inputBytes)
	}
	if err := process.Run(); process.ProcessState == nil {
		return 0, err
	}
	return process.ProcessState.ExitCode(), nil
}

func TestFilesWithoutTheAgent(t *testing.T) {
	c, key, dir := New(nil).WithTransport(oldAgent{inputBytes: 8}), client.ObjectKey{}, t.TempDir()
	name := dir + "/new/a $(b) 'c'"
	for _, step := range []struct {
		data, want    string
		append, fails bool
	}{
		{data: "first", want: "first"},
		{data: "cut off on its way", want: "first", fails: true},
		{data: "cut off on its way", append: true, want: "first", fails: true},
		{data: "", want: ""},
		{data: "one", want: "one"},
		{data: " two", append: true, want: "one two"},
	} {
		err := c.WriteFile(t.Context(), key, name, []byte(step.data), WriteOptions{Append: step.append})
		var got strings.Builder
		size, readErr := c.ReadFile(t.Context(), key, name, &got, ReadOptions{})
		if (err != nil) != step.fails || readErr != nil || got.String() != step.want || size != int64(got.Len()) {
			t.Errorf("%+v: writing gave %v, and reading %q of %d bytes, %v", step, err, &got, size, readErr)
		}
	}
	var part strings.Builder
	if size, err := c.ReadFile(t.Context(), key, name, &part, ReadOptions{Offset: 2, Limit: 3}); part.String() != "e t" || size != 7 || err != nil {
		t.Errorf("got the part %q of %d bytes, %v", &part, size, err)
	}
	for name, want := range map[string]error{dir: syscall.EISDIR, dir + "/absent": fs.ErrNotExist} {
		if _, err := c.ReadFile(t.Context(), key, name, io.Discard, ReadOptions{}); !errors.Is(err, want) {
			t.Errorf("reading %s: got %v, want %v", name, err, want)
		}
	}
}
