package podlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paddock.dev/paddock/internal/storage/space"
	"paddock.dev/paddock/internal/testenv"
)

func open(t *testing.T, dir string) (*Log, *os.File) {
	t.Helper()
	log, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	container, err := log.Writer()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(log.Close(), container.Close()) })
	return log, container
}

func write(t *testing.T, w io.Writer, text string) {
	t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, log *Log, q Query) string {
	t.Helper()
	var out strings.Builder
	if err := log.Copy(t.Context(), &out, q); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOutputIsKeptExactlyHoweverItIsCutUp(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		chunks := rapid.SliceOf(rapid.SliceOf(rapid.SampledFrom([]byte("a FP\n\r\x00\xff")))).Draw(r, "chunks")
		var stored []byte
		for _, chunk := range chunks {
			stored = append(stored, records(chunk, time.Unix(0, 0))...)
		}
		lines := slices.Collect(bytes.Lines(slices.Concat(chunks...)))
		n := rapid.IntRange(0, len(lines)+1).Draw(r, "tail")

		var got bytes.Buffer
		err := (&printer{w: &got}).print(tail(stored, new(int64(n))))
		if want := slices.Concat(lines[max(len(lines)-n, 0):]...); err != nil || !bytes.Equal(got.Bytes(), want) {
			r.Fatalf("got %q, %v; want %q", got.Bytes(), err, want)
		}
	})
}

func TestTimes(t *testing.T) {
	stored := slices.Concat(records([]byte("old\n"), time.Unix(1, 0)), records([]byte("ne"), time.Unix(3, 0)), records([]byte("w\n"), time.Unix(4, 0)))
	var got strings.Builder
	err := (&printer{w: &got, Since: time.Unix(2, 0), Timestamps: true}).print(stored)
	if want := "1970-01-01T00:00:03Z new\n"; err != nil || got.String() != want {
		t.Errorf("got %q, %v; want %q", got.String(), err, want)
	}
}

func TestARestartKeepsThePreviousRun(t *testing.T) {
	log, container := open(t, t.TempDir())
	if err := log.Copy(t.Context(), io.Discard, Query{Previous: true}); !errors.Is(err, ErrNoPrevious) {
		t.Errorf("before a restart: %v", err)
	}
	write(t, container, "first\n")
	log.End()
	log.Restart()
	write(t, container, "second\n")
	log.End()
	if got := read(t, log, Query{Previous: true}) + read(t, log, Query{Follow: true}); got != "first\nsecond\n" {
		t.Errorf("got %q", got)
	}
}

func TestOutputWaitsForTheNextDaemon(t *testing.T) {
	dir := t.TempDir()
	log, container := open(t, dir)
	write(t, container, "before\n")
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	write(t, container, "between\n")
	log, _ = open(t, dir)
	log.End()
	if got := read(t, log, Query{}); got != "before\nbetween\n" {
		t.Errorf("got %q", got)
	}
}

func TestAFloodIsBoundedAndCanBeFollowed(t *testing.T) {
	dir := t.TempDir()
	log, container := open(t, dir)
	followed, follower := io.Pipe()
	go func() { follower.CloseWithError(log.Copy(t.Context(), follower, Query{Follow: true})) }()
	reader := bufio.NewReader(followed)
	for i := range 3 * MaxFileBytes >> 20 {
		line := fmt.Sprintln(i, strings.Repeat("x", 1<<20))
		write(t, container, line)
		if got, err := reader.ReadString('\n'); got != line {
			t.Fatalf("line %d: got %d bytes, %v", i, len(got), err)
		}
	}
	var total int64
	for _, name := range []string{currentFile, rotatedFile} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		total += info.Size()
	}
	if total > 2*(MaxFileBytes+2*readBytes) {
		t.Errorf("the log takes %d bytes", total)
	}
}

func TestAFullDiskBlocksNothingAndLoggingGoesOn(t *testing.T) {
	disk := testenv.SmallDisk(t, 2*space.Reserve)
	log, container := open(t, disk)
	write(t, container, "before\n")
	log.End()
	testenv.Resize(t, disk, space.Reserve)
	write(t, container, strings.Repeat("dropped\n", 1<<16)) // Several times what the pipe holds.
	log.End()
	testenv.Resize(t, disk, 2*space.Reserve)
	write(t, container, "after\n")
	log.End()
	want := "before\npaddock: 524288 bytes of output were dropped while the node's disk was full\nafter\n"
	if got := read(t, log, Query{}); got != want {
		t.Errorf("got %.200q", got)
	}
}
