package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// usageError is a mistake in the command line. It shows the right form.
func usageError(cmd *cobra.Command, problem string) error {
	return fmt.Errorf("%s; usage: %s", problem, cmd.UseLine())
}

// oneName accepts a single argument.
func oneName(cmd *cobra.Command, args []string) error {
	switch len(args) {
	case 0:
		return usageError(cmd, "name a sandbox")
	case 1:
		return nil
	}
	return usageError(cmd, fmt.Sprintf("unexpected argument %q", args[1]))
}

// nameThenCommand accepts "NAME [-- CMD...]".
func nameThenCommand(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	return oneName(cmd, args)
}
