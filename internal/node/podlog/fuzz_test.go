package podlog

import (
	"bytes"
	"slices"
	"testing"
	"time"
)

// FuzzRecords checks that output, however it is cut up, reads back exactly, whole or by its last lines.
func FuzzRecords(f *testing.F) {
	f.Add([]byte("one\n\n F two\r\n2027-01-02T00:00:00Z P \x00\xff"), uint8(3), uint8(2))
	f.Add([]byte("\n\n"), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, output []byte, size, last uint8) {
		var stored []byte
		for chunk := range slices.Chunk(output, int(size)+1) {
			stored = append(stored, records(chunk, time.Unix(0, 0))...)
		}
		lines := slices.Collect(bytes.Lines(output))
		for n, want := range map[*int64][]byte{nil: output, new(int64(last)): bytes.Join(lines[max(0, len(lines)-int(last)):], nil)} {
			var got bytes.Buffer
			if err := (&printer{w: &got}).print(tail(stored, n)); err != nil || !bytes.Equal(got.Bytes(), want) {
				t.Errorf("got %q and %v, want %q", &got, err, want)
			}
		}
	})
}
