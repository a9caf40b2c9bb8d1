package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"paddock.dev/paddock/internal/compose/tree"
)

func newTreeCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use:               "tree KIND/NAME",
		Short:             "Show the objects of an environment, and what it is waiting for",
		Example:           "  paddock tree agentworkspace/dev",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			parts := strings.Split(strings.Join(args, "/"), "/")
			if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
				return usageError(cmd, "name one claim or composite")
			}
			c, err := p.connect()
			if err != nil {
				return err
			}
			root, err := tree.Find(cmd.Context(), c.config, parts[0], c.key(parts[1]))
			if err != nil {
				return err
			}
			columns := tabwriter.NewWriter(p.Out, 0, 0, 3, ' ', 0)
			fmt.Fprintln(columns, "NAME\tRESOURCE\tREADY\tSTATUS")
			drawTree(columns, root, "", "")
			return columns.Flush()
		},
	}
}

// drawTree draws a node after branch, and its children after trunk.
func drawTree(w io.Writer, node *tree.Node, branch, trunk string) {
	cell := func(text string) string { return cmp.Or(oneLine(text), "-") }
	fmt.Fprintf(w, "%s%s/%s\t%s\t%s\t%s\n", branch, cell(node.Kind), cell(node.Name), cell(node.Resource), cell(string(node.Ready)), cell(node.Status))
	for i, child := range node.Children {
		if i < len(node.Children)-1 {
			drawTree(w, child, trunk+"├─ ", trunk+"│  ")
		} else {
			drawTree(w, child, trunk+"└─ ", trunk+"   ")
		}
	}
}
