package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
	"k8s.io/client-go/tools/remotecommand"
)

// terminalFD returns the descriptor of a stream that is a terminal.
func terminalFD(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd := int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// rawTerminal is a terminal that passes every key on, and reports its size as that changes.
type rawTerminal struct {
	fd      int
	saved   *term.State
	resized chan os.Signal
	done    <-chan struct{}
}

// makeRaw takes over a terminal until restore is called. Its sizes end with the context.
func makeRaw(ctx context.Context, fd int) (*rawTerminal, error) {
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return nil, fmt.Errorf("putting the terminal in raw mode: %w", err)
	}
	t := &rawTerminal{fd: fd, saved: saved, resized: make(chan os.Signal, 1), done: ctx.Done()}
	t.resized <- syscall.SIGWINCH // for the first size
	signal.Notify(t.resized, syscall.SIGWINCH)
	return t, nil
}

// Next waits for the terminal's next size. It returns nil when there will be none.
func (t *rawTerminal) Next() *remotecommand.TerminalSize {
	select {
	case <-t.done:
		return nil
	case <-t.resized:
	}
	width, height, err := term.GetSize(t.fd)
	if err != nil {
		return nil
	}
	return &remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}
}

func (t *rawTerminal) restore() {
	signal.Stop(t.resized)
	_ = term.Restore(t.fd, t.saved) // It fails only if the terminal is gone.
}
