package build

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// maxLogBytes bounds a log, and maxObjectBytes a log with its spec, within what the API server stores.
	maxLogBytes    = 900 << 10
	maxObjectBytes = 1300 << 10
	maxLineBytes   = 4 << 10
)

// buildLog is safe for concurrent use.
type buildLog struct {
	// Commands' output stops at outputLimit, which leaves room for the build's own lines. Both count JSON.
	limit, outputLimit int

	mu    sync.Mutex
	lines []paddockv1.BuildLogEntry
	size  int
	full  bool
}

func newLog(b *paddockv1.TemplateBuild) *buildLog {
	limit := min(maxLogBytes, maxObjectBytes-jsonSize(b.Spec))
	return &buildLog{limit: limit, outputLimit: limit * 4 / 9} // 400 KiB, unless the spec is huge.
}

func (l *buildLog) entries() []paddockv1.BuildLogEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.lines)
}

// printf adds a line of the build's own.
func (l *buildLog) printf(level, format string, args ...any) {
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
	case l.size > l.outputLimit:
		l.full = true
		l.add("warn", fmt.Sprintf("The log is over %d KiB, so further output is left out", l.outputLimit>>10))
	default:
		l.add("info", string(line))
	}
}

func (l *buildLog) add(level, message string) {
	// An entry must read back as it was written, or the status would always seem to have changed.
	entry := paddockv1.BuildLogEntry{Timestamp: metav1.NewMicroTime(time.Now().Truncate(time.Microsecond)), Level: level, Message: strings.ToValidUTF8(message, "\uFFFD")}
	if size := l.size + jsonSize(entry) + len(","); size <= l.limit {
		l.lines, l.size = append(l.lines, entry), size
	}
}

func jsonSize(value any) int {
	text, _ := json.Marshal(value) // It cannot fail for API types.
	return len(text)
}

// lineWriter cuts one stream of output into lines, and long lines into pieces.
type lineWriter struct {
	emit    func([]byte)
	partial []byte
}

func (w *lineWriter) Write(chunk []byte) (int, error) {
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
	return len(chunk), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.emit(bytes.TrimRight(w.partial, "\r\n"))
		w.partial = w.partial[:0]
	}
}
