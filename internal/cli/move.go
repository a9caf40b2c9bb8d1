package cli

import (
	"github.com/spf13/cobra"

	paddock "paddock.dev/paddock/client"
)

func newMoveCommand(p *program) *cobra.Command {
	var opts paddock.MoveOptions
	cmd := &cobra.Command{
		Use:   "move NAME [--to NODE]",
		Short: "Move a running sandbox to another node, with its memory and files",
		Long: `Move a running sandbox to another node, with its memory and files, and return once it runs there.
If that fails, it keeps running where it was. "kubectl get nodes" lists the nodes.`,
		Example:           `  paddock move dev`,
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
	}
	cmd.Flags().StringVar(&opts.To, "to", "", "node to move to (default: any other)")
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		sb, err := c.verbs.Move(cmd.Context(), key, opts)
		if err != nil {
			return err
		}
		return out.print(p.Out, sb, ref{sandboxKind, key.Name}.did("moved to "+sb.Status.NodeName))
	}
	return cmd
}
