package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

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

// oneName accepts a single argument, which names an object of this kind.
func (k *kind) oneName(cmd *cobra.Command, args []string) error {
	switch len(args) {
	case 0:
		return usageError(cmd, "name a "+k.singular)
	case 1:
		return nil
	}
	return usageError(cmd, fmt.Sprintf("unexpected argument %q", args[1]))
}

// nameThenCommand accepts "NAME [-- CMD...]".
func (k *kind) nameThenCommand(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	return k.oneName(cmd, args)
}

// asInUse accepts as many arguments as a command's Use names.
func asInUse(cmd *cobra.Command, args []string) error {
	if want := len(strings.Fields(cmd.Use)) - 1; len(args) != want {
		return usageError(cmd, fmt.Sprintf("got %d arguments, want %d", len(args), want))
	}
	return nil
}

// readInput reads a file, or for "-" the standard input.
func readInput[T any](p *program, path string, read func(io.Reader) (T, error)) (result T, err error) {
	in := p.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return result, err
		}
		defer file.Close()
		in = file
	}
	if result, err = read(in); err != nil {
		err = fmt.Errorf("reading %s: %w", path, err)
	}
	return result, err
}
