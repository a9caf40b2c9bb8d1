package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/term"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// clearLine returns the cursor to the start of its line and erases that.
	clearLine = "\r\x1b[K"

	// quietPeriod is the least time before each line of progress in a log.
	quietPeriod = 2 * time.Second
)

// progress shows what a command is waiting for. On a terminal it redraws one line. Elsewhere it
// prints a line now and then, and nothing for a command that is quick.
type progress struct {
	w        io.Writer
	width    int // 0 if w is not a terminal
	now      func() time.Time
	lastLine time.Time
}

func newProgress(w io.Writer) *progress {
	p := &progress{w: w, now: time.Now, lastLine: time.Now()}
	if fd, ok := terminalFD(w); ok {
		p.width, _, _ = term.GetSize(fd) // Without a size, plain lines will do.
	}
	return p
}

func (p *progress) show(message string) {
	// On a narrow terminal, the words before a pull's figures would push those out of sight.
	if _, pull, found := strings.Cut(message, ": "+paddockv1.ContainerReasonPulling+": "); found {
		message = pull
	}
	switch now := p.now(); {
	case p.width > 0:
		// A line that wrapped could not be erased.
		fmt.Fprintf(p.w, "%s%.*s", clearLine, p.width-1, oneLine(message))
	case now.Sub(p.lastLine) >= quietPeriod:
		fmt.Fprintln(p.w, oneLine(message))
		p.lastLine = now
	}
}

// clear makes room for the command's result.
func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprint(p.w, clearLine)
	}
}
