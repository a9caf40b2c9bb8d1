package container

import (
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// isIdle reports whether a command is one of the customary ways to do nothing for ever.
func isIdle(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	switch args := argv[1:]; path.Base(argv[0]) {
	case "sleep":
		return slices.Equal(args, []string{"infinity"}) || slices.Equal(args, []string{"inf"})
	case "tail":
		return slices.Equal(args, []string{"-f", "/dev/null"})
	case "sh", "bash":
		return len(args) == 2 && args[0] == "-c" &&
			slices.Contains([]string{"sleep infinity", "tail -f /dev/null"}, strings.TrimPrefix(strings.TrimSpace(args[1]), "exec "))
	}
	return false
}

// idle stands in for such a command. A container ends with its command, so a process for it would
// let `pkill sleep` or `kill -9 -1` end everything. With none, only the node can end it.
type idle struct {
	end    sync.Once
	done   chan struct{}
	signal syscall.Signal
}

func newIdle() *idle { return &idle{done: make(chan struct{})} }

func (i *idle) Done() <-chan struct{} { return i.done }

func (i *idle) ExitCode() int {
	<-i.done
	return 128 + int(i.signal)
}

// Signal ends it, since the node sends only signals that are meant to.
func (i *idle) Signal(sig syscall.Signal) error {
	i.end.Do(func() {
		i.signal = sig
		close(i.done)
	})
	return nil
}
