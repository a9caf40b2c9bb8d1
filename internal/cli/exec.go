package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/remotecommand"
)

func newExecCommand(p *program) *cobra.Command {
	var (
		t          target
		stdin, tty bool
	)
	cmd := &cobra.Command{
		Use:   "exec NAME [flags] -- CMD...",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, and exit with its exit code.

With -it your terminal is raw, so Ctrl-C goes to the sandbox, and its size is kept in step. -t is
ignored, with a note, if -i is given and the input is not a terminal. If the connection ends before
the command does, or its output cannot be written, the exit code is 1.

If the sandbox has lost files or processes unexpectedly, the next exec or cp warns of that on
standard error, once for each user.`,
		Example: `  paddock exec dev -- python3 --version
  paddock exec -it dev -- bash
  paddock exec -i dev -- python3 < script.py`,
		GroupID:           groupSandboxes,
		Args:              nameThenCommand,
		ValidArgsFunction: p.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return usageError(cmd, "give a command after --")
			}
			c, key, err := p.connectTo(args[0])
			if err != nil {
				return err
			}
			t.sandbox = key.Name
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()

			streams := remotecommand.StreamOptions{Stdout: p.Out, Stderr: p.ErrOut}
			if stdin {
				streams.Stdin = p.In
			}
			if fd, isTerminal := terminalFD(streams.Stdin); tty && isTerminal {
				terminal, err := makeRaw(ctx, fd)
				if err != nil {
					return err
				}
				defer terminal.restore()
				streams.Tty, streams.TerminalSizeQueue = true, terminal
			} else if tty && stdin {
				// A terminal would echo and edit the input, and never pass on its end.
				fmt.Fprintln(p.ErrOut, "paddock: ignoring -t, because the input is not a terminal")
			} else {
				streams.Tty = tty
			}
			return p.warningOfLoss(ctx, c, t.sandbox, func() error { return c.exec(ctx, t, args[1:], streams) })
		},
	}
	cmd.Flags().BoolVarP(&stdin, "stdin", "i", false, "pass standard input to the command")
	cmd.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	addContainerFlag(cmd, &t)
	return cmd
}

func addContainerFlag(cmd *cobra.Command, t *target) {
	cmd.Flags().StringVarP(&t.container, "container", "c", "", "container of the sandbox (default: the first)")
}
