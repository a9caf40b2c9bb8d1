package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func newKeepCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep NAME [--for D]",
		Short: "Remove or extend a sandbox's lease",
		Long: `Remove a sandbox's lease or time to live, so that it stays until it is deleted.

With --for, the sandbox instead lasts for at least that long from now, and from each resume if it has
a lease. That never brings its end nearer. A claimed sandbox's claim is kept in the same way.`,
		Example: `  paddock keep dev
  paddock keep dev --for 8h`,
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
	}
	var d time.Duration
	cmd.Flags().Var((*ttlValue)(&d), "for", "keep the sandbox for this long, such as 10m or 48h (default: until it is deleted)")
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		sb, err := c.verbs.Keep(cmd.Context(), key, d)
		if err != nil {
			return err
		}
		return out.print(p.Out, sb, ref{sandboxKind, key.Name}.did("kept")+leaseNote(sb, time.Now()))
	}
	return cmd
}
