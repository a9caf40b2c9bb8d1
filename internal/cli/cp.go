package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	paddock "paddock.dev/paddock/client"
)

func newCpCommand(p *program) *cobra.Command {
	var opts paddock.CopyOptions
	cmd := &cobra.Command{
		Use:   "cp SOURCE DEST",
		Short: "Copy a file or directory into or out of a sandbox",
		Long: `Copy a file or directory into or out of a sandbox. One side is NAME:PATH.

As with "cp -r", the copy goes inside DEST if that is a directory, and otherwise becomes DEST.
It keeps modes, times and symbolic links, and belongs to the user who receives it. Whatever a
sandbox sends, nothing is written outside the copy. Write a local name that has a colon as ./a:b.

The image needs no tar, but the sandbox must be on a Paddock node. For any other, use "kubectl cp".`,
		Example: `  paddock cp ./src dev:/home/user
  paddock cp dev:/tmp/report.pdf .`,
		ValidArgsFunction: p.completeLocation,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(cmd, "give a source and a destination")
			}
			from, to := parseLocation(args[0]), parseLocation(args[1])
			if (from.sandbox == "") == (to.sandbox == "") {
				return usageError(cmd, "exactly one of the source and the destination must be NAME:PATH")
			}
			c, err := p.connect()
			if err != nil {
				return err
			}
			ctx, name := cmd.Context(), cmp.Or(to.sandbox, from.sandbox)
			err = p.inSandbox(ctx, c, name, func(sandboxes *paddock.Client) error {
				if to.sandbox != "" {
					return sandboxes.CopyIn(ctx, c.key(name), from.path, to.path, opts)
				}
				return sandboxes.CopyOut(ctx, c.key(name), from.path, to.path, opts)
			})
			if errors.Is(err, paddock.ErrNoAgent) {
				return fmt.Errorf(`sandbox %q is not on a Paddock node: use "kubectl cp" for it`, name)
			}
			return err
		},
	}
	addContainerFlag(cmd, &opts.Container)
	return cmd
}

// location is a path in a sandbox, or on this machine if sandbox is empty.
type location struct {
	sandbox, path string
}

// parseLocation reads NAME:PATH. Anything else is local, so "./a:b" is a file.
func parseLocation(arg string) location {
	before, path, found := strings.Cut(arg, ":")
	name, err := sandboxKind.parseName(before)
	if !found || err != nil {
		return location{path: arg}
	}
	return location{name, cmp.Or(path, ".")}
}

// completeLocation offers "NAME:", and leaves files to the shell when no sandbox matches.
func (p *program) completeLocation(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, _ := p.completeNames(sandboxKind)(cmd, nil, typed)
	if len(names) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for i := range names {
		names[i] += ":"
	}
	return names, cobra.ShellCompDirectiveNoSpace
}
