package cli

import (
	"github.com/spf13/cobra"

	paddock "paddock.dev/paddock/client"
)

func newSnapshotCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot NAME",
		Short: "Save a sandbox's memory and files, to start others from",
		Long:  "Save a sandbox's memory and files. The sandbox keeps running, and the snapshot is kept until it is deleted.",
		Example: `  paddock snapshot dev --name prepared
  paddock create copy --from-snapshot prepared`,
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
	}
	var opts paddock.SnapshotOptions
	cmd.Flags().Var(&nameValue{snapshotKind, &opts.Name}, "name", "name of the snapshot (default: one made from the sandbox's)")
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		snap, err := c.verbs.Snapshot(cmd.Context(), key, opts)
		if err != nil {
			return err
		}
		return out.print(p.Out, snap, ref{snapshotKind, snap.Name}.did("created"))
	}
	return cmd
}
