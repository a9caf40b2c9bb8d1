package build

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// maxOutputBytes bounds the commands' output in a log. With the build's own lines, which always
	// go in, a log stays within what a ConfigMap holds.
	maxOutputBytes = 400 << 10
	maxLogBytes    = 900 << 10
	maxLineBytes   = 4 << 10
	// tailBytes is how much of a failed command's output its error quotes.
	tailBytes = 1 << 10
)

// buildLog is a build's log entries, as lines of JSON. It is safe for concurrent use.
type buildLog struct {
	mu   sync.Mutex
	text strings.Builder
	full bool
}

func (l *buildLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// say adds a line of the build's own.
func (l *buildLog) say(level, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(level, fmt.Sprintf(format, args...))
}

// output adds a line that a command wrote.
func (l *buildLog) output(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.full:
	case l.text.Len() > maxOutputBytes:
		l.full = true
		l.add("warn", fmt.Sprintf("The log is over %d KiB, so further output is left out", maxOutputBytes>>10))
	default:
		l.add("info", string(line))
	}
}

func (l *buildLog) add(level, message string) {
	entry := encode(map[string]any{"timestamp": time.Now().UTC(), "level": level, "message": message}) + "\n"
	if l.text.Len()+len(entry) <= maxLogBytes {
		l.text.WriteString(entry)
	}
}

// entriesFrom returns the entries of a stored log that follow the first few.
func entriesFrom(log string, offset int) []json.RawMessage {
	entries := []json.RawMessage{}
	for line := range strings.Lines(log) {
		if offset--; offset < 0 {
			entries = append(entries, json.RawMessage(line))
		}
	}
	return entries
}

// lines cuts one stream of output into lines, and long lines into pieces.
type lines struct {
	emit    func([]byte)
	partial []byte
}

func (w *lines) add(chunk []byte) {
	for line := range bytes.Lines(chunk) {
		w.partial = append(w.partial, line...)
		for len(w.partial) > maxLineBytes {
			w.emit(w.partial[:maxLineBytes])
			w.partial = w.partial[maxLineBytes:]
		}
		if line[len(line)-1] == '\n' {
			w.flush()
		}
	}
}

func (w *lines) flush() {
	if len(w.partial) > 0 {
		w.emit(bytes.TrimRight(w.partial, "\r\n"))
		w.partial = w.partial[:0]
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(chunk []byte) (int, error) {
	*t = append(*t, chunk...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(chunk), nil
}

// exitError is a command's failure.
type exitError struct {
	code   int
	output tail
}

func (e *exitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", e.code, bytes.TrimSpace(e.output)), ": ")
}
