package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	paddock "paddock.dev/paddock/client"
)

func newExecCommand(p *program) *cobra.Command {
	var (
		container  string
		stdin, tty bool
	)
	cmd := &cobra.Command{
		Use:   "exec NAME [flags] -- CMD...",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, and exit with its exit code. It waits up to a minute for a sandbox
that is starting or moving.

With -it your terminal is raw, so Ctrl-C goes to the sandbox, and its size is kept in sync. -t is
ignored, with a note, if -i is given and the input is not a terminal. If the connection ends before
the command does, or its output cannot be written, the exit code is 1.

If the sandbox has lost files or processes unexpectedly, the next exec or cp warns of that on
standard error, once for each user.`,
		Example: `  paddock exec dev -- python3 --version
  paddock exec -it dev -- bash
  paddock exec -i dev -- python3 < script.py`,
		Args:              sandboxKind.nameThenCommand,
		ValidArgsFunction: p.completeFirst(sandboxKind),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return usageError(cmd, "give a command after --")
			}
			c, key, err := p.connectTo(sandboxKind, args[0])
			if err != nil {
				return err
			}
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()

			command := paddock.Command{Args: args[1:], Container: container, Stdout: p.Out, Stderr: p.ErrOut}
			if stdin {
				command.Stdin = p.In
			}
			if fd, isTerminal := terminalFD(command.Stdin); tty && isTerminal {
				saved, err := term.MakeRaw(fd)
				if err != nil {
					return fmt.Errorf("putting the terminal in raw mode: %w", err)
				}
				defer term.Restore(fd, saved) //nolint:errcheck // It fails only if the terminal is gone.
				command.TTY, command.Resize = true, terminalSizes(ctx, fd)
			} else if tty && stdin {
				// A terminal would echo and edit the input, and never pass on its end.
				fmt.Fprintln(p.ErrOut, "paddock: ignoring -t, because the input is not a terminal")
			} else {
				command.TTY = tty
			}
			return p.inSandbox(ctx, c, key.Name, func(sandboxes *paddock.Client) error {
				code, err := sandboxes.Exec(ctx, key, command)
				if code != 0 {
					return exitCode(code)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVarP(&stdin, "stdin", "i", false, "pass standard input to the command")
	cmd.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	addContainerFlag(cmd, &container)
	return cmd
}

func addContainerFlag(cmd *cobra.Command, container *string) {
	cmd.Flags().StringVarP(container, "container", "c", "", "container of the sandbox (default: the first)")
}

// terminalFD returns the descriptor of a stream that is a terminal.
func terminalFD(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd := int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// terminalSizes gives a terminal's size, and then each new one until ctx ends.
func terminalSizes(ctx context.Context, fd int) <-chan paddock.TerminalSize {
	sizes, resized := make(chan paddock.TerminalSize), make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(resized)
		for to := sizes; ; {
			width, height, _ := term.GetSize(fd) // It fails only if the terminal is gone.
			select {
			case to <- paddock.TerminalSize{Width: uint16(width), Height: uint16(height)}:
				to = nil
			case <-resized:
				to = sizes
			case <-ctx.Done():
				return
			}
		}
	}()
	return sizes
}
