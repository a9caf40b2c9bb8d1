package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"paddock.dev/paddock/internal/local"
)

func newEnvCommand(p *program) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:               "env",
		Short:             `Print the shell variables that point clients at "paddock up"`,
		Example:           `  eval "$(paddock env)"`,
		GroupID:           groupOperate,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			variables, err := local.Environment(dir)
			if err != nil {
				return err
			}
			for _, variable := range variables {
				if _, err := fmt.Fprintln(p.Out, variable.Export()); err != nil {
					return err
				}
			}
			return nil
		},
	}
	addDataDirFlag(cmd, &dir)
	return cmd
}
