package spawn

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestCopyLosesNothingToASlowReader(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close() // Held open, as by a process left in the background.
	child := &Child{done: make(chan struct{})}
	_, _ = w.WriteString("first ")

	var got strings.Builder
	child.copy(r, func(chunk []byte) {
		if got.Len() == 0 { // The child writes its last and ends, and the reader dawdles past the deadline.
			_, _ = w.WriteString("last")
			close(child.done)
			time.Sleep(2 * linger)
		}
		got.Write(chunk)
	})
	if got.String() != "first last" {
		t.Errorf("got %q", &got)
	}
}
