package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usageError is a mistake in the command line. It shows the right form.
func usageError(cmd *cobra.Command, problem string) error {
	return fmt.Errorf("%s; usage: %s", problem, cmd.UseLine())
}

// explainFlag adds the usage to an unknown flag, which often belongs after --.
func explainFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return usageError(cmd, unknown.Error())
	}
	return err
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
